"""The built pages of `maestro-queues design`, in `static/`."""
