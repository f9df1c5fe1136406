"""Spiff task specs, one for each behaviour of a node. They are wired once, at load, and never change."""
