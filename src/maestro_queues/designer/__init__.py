"""The server behind `maestro-queues design`. Its pages are built from `designer/`, and installed apart."""
