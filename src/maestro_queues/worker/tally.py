"""What a worker has done, for its summary."""

from dataclasses import asdict, dataclass

from maestro_queues.queues.item import FailureType, Status
from maestro_queues.queues.mark import Marked


@dataclass(kw_only=True, slots=True)
class Tally:
    succeeded: int = 0
    failed_business: int = 0
    failed_technical: int = 0
    postponed: int = 0
    retried: int = 0

    @property
    def marks(self) -> int:
        return self.succeeded + self.failed_business + self.failed_technical + self.postponed + self.retried

    def count(self, marked: Marked) -> None:
        if marked.status is Status.SUCCESSFUL:
            self.succeeded += 1
        elif marked.status is Status.RETRIED:
            self.retried += 1
        elif marked.failure is None:
            self.postponed += 1
        elif marked.failure.type is FailureType.BUSINESS:
            self.failed_business += 1
        else:
            self.failed_technical += 1

    def add(self, other: "Tally", *, less: "Tally") -> None:
        """Add what another worker has done since `less`."""
        for name in self.__slots__:
            setattr(self, name, getattr(self, name) + getattr(other, name) - getattr(less, name))

    def as_json(self) -> dict[str, int]:
        return asdict(self)
