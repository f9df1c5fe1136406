"""Settling a column's day order or decimal mark from all of its values, never from one guess."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Generic, TypeVar

from maestro_queues.intake.dates import date_readings
from maestro_queues.intake.numbers import number_readings
from maestro_queues.intake.problems import BadFile, BadValue, quoted
from maestro_queues.sentences import Sentence, joined, public

Value = TypeVar("Value")


@dataclass(frozen=True, kw_only=True)
class Ambiguity(Generic[Value]):
    setting: str
    readings: Callable[[str], Mapping[str, Value]]
    answers: Mapping[str, str]
    unreadable: str

    @property
    def cure(self) -> str:
        option = " or ".join(f'--{self.setting.replace("_", "-")} "{answer}"' for answer in self.answers)
        return f"Say which with {option} ({self.setting} in maestro.toml)"


DAY_ORDER: Ambiguity[date] = Ambiguity(
    setting="day_order",
    readings=date_readings,
    answers={"dmy": "the day first", "mdy": "the month first"},
    unreadable="is not a date. Write it as 2026-07-10 or 2026-07-10 14:30",
)
DECIMAL_MARK: Ambiguity[Decimal] = Ambiguity(
    setting="decimal_mark",
    readings=number_readings,
    answers={",": "a decimal comma", ".": "a decimal point"},
    unreadable="is not a number",
)


class Notation(Generic[Value]):
    """One column's answer to an ambiguity. `observe` every value, `settle`, then `read`."""

    def __init__(self, ambiguity: Ambiguity[Value], given: str | None) -> None:
        self.ambiguity = ambiguity
        self.answer = given
        self._proofs: dict[str, tuple[int, str]] = {}
        self._doubt: tuple[int, str] | None = None

    def observe(self, row: int, text: str) -> None:
        readings = self.ambiguity.readings(text)
        if len(readings) == 1:
            self._proofs.setdefault(next(iter(readings)), (row, text))
        elif self._doubt is None and len(set(readings.values())) == 2:
            self._doubt = (row, text)

    @property
    def is_only_proven(self) -> bool:
        """Whether some values could be read only one way, and none both ways."""
        return bool(self._proofs) and self._doubt is None

    def is_doubtful(self, text: str) -> bool:
        readings = self.ambiguity.readings(text)
        return len(readings) == 2 and len(set(readings.values())) == 2

    def settle(self, column: str, *, hidden: bool) -> None:
        def show(sample: tuple[int, str]) -> Sentence:
            return Sentence(
                "row {row}" if hidden else "row {row} ({cell})", row=sample[0], cell="" if hidden else quoted(sample[1])
            )

        def refusal(*parts: str) -> BadFile:
            return BadFile(joined("", map(public, (f"in column {quoted(column)}, ", *parts))))

        ambiguity, given = self.ambiguity, self.answer
        proofs = joined(
            " and ",
            (
                Sentence("{row} has {what}", row=show(seen), what=public(ambiguity.answers[answer]))
                for answer, seen in self._proofs.items()
            ),
        )
        if len(self._proofs) == 1:
            (self.answer,) = self._proofs
            if given and given != self.answer and self._doubt:
                self.answer = None
                but = f", but {ambiguity.setting} asks for {ambiguity.answers[given]}, so "
                raise refusal(proofs, but, show(self._doubt), " is in doubt. Mend the row or the setting.")
        elif given is None and self._proofs:
            raise refusal(proofs, f". {ambiguity.cure}.")
        elif given is None and self._doubt:
            either = " or ".join(ambiguity.answers.values())
            raise refusal(show(self._doubt), f" could have {either}, and no other row settles it. {ambiguity.cure}.")

    def read(self, text: str) -> Value:
        ambiguity, readings = self.ambiguity, self.ambiguity.readings(text)
        if self.answer is not None and self.answer in readings:
            return readings[self.answer]
        if not readings:
            raise BadValue(ambiguity.unreadable)
        if self.answer is not None:
            raise BadValue(f"cannot be read with {ambiguity.answers[self.answer]}")
        if len(set(readings.values())) == 2:
            raise BadValue(f"could have {' or '.join(ambiguity.answers.values())}. {ambiguity.cure}")
        return next(iter(readings.values()))
