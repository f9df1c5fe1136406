"""The signals that ask a process to stop."""

import signal

# Service wrappers on Windows send Ctrl-Break.
STOP_SIGNALS = tuple(getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name))
