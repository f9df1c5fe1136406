"""Move a queue's begun work to the current version of its diagram: read it, plan for it, and carry the plan out."""
