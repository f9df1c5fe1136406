"""The queue-distribution pattern, read from its data, and the starter projects made from it."""

from maestro_queues.patterns.pattern import Pattern, load_pattern

__all__ = ["Pattern", "load_pattern"]
