"""Diagrams as SVG in BPMN notation, from the file's own layout, with a run or a queue's counts laid over them."""
