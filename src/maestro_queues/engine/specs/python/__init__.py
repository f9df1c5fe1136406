"""The specs that only a Python diagram has."""
