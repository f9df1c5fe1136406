"""The operator's console: server-rendered pages over the same operations as the commands and the API."""

from maestro_queues.console.mount import mount_console
from maestro_queues.console.sessions import sign_in_link

__all__ = ["mount_console", "sign_in_link"]
