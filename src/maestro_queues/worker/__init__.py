"""The queue trigger, with its heartbeat and background duties."""
