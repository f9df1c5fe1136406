"""The signals that ask a process to stop."""

import signal

# Service wrappers on Windows send Ctrl-Break.
STOP_SIGNALS = tuple(getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name))

LAST_CHANCE_SECONDS = 1.0
"""After a second signal, for the one commit that releases a worker's instances. Without it they are recovered."""
