"""Why a target did not take an alert."""

from maestro_queues.errors import MaestroError


class NotDelivered(MaestroError):
    """Its words are stored and shown to viewers, so they must hold no secret."""

    def __init__(self, message: str, *, target_is_down: bool) -> None:
        super().__init__(message)
        self.target_is_down = target_is_down
