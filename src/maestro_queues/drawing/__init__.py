"""Diagrams as SVG in BPMN notation, from the file's own layout, with a run or a queue's counts laid over them."""

from maestro_queues.drawing.figure import draw, stylesheet
from maestro_queues.drawing.overlay import Count, Overlay

__all__ = ["Count", "Overlay", "draw", "stylesheet"]
