"""BPMN files as a typed model with line numbers, shared by the validator, the engine and the drawing."""
