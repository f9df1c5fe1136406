"""The queue-distribution pattern, read from its data, and the starter projects made from it."""

from maestro_queues.patterns.pattern import (
    Pattern,
    PatternFlow,
    PatternNode,
    PatternVariable,
    Role,
    Variant,
    load_pattern,
)

__all__ = ["Pattern", "PatternFlow", "PatternNode", "PatternVariable", "Role", "Variant", "load_pattern"]
