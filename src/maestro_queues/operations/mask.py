"""Hide the fields that a queue lists as sensitive, and their values wherever else they are quoted."""

from collections.abc import Iterable
from typing import Any

from maestro_queues.project.field_names import is_sensitive
from maestro_queues.project.quotations import WORD, Quotations
from maestro_queues.sentences import Sentence, change_quoted

HIDDEN = "•••"
WITHHELD = f"{HIDDEN} (shown to admins only, since it may quote a sensitive field)"


class Mask:
    def __init__(
        self,
        names: frozenset[str] = frozenset(),
        sources: Iterable[Any] = (),
        *,
        words: Iterable[str] = (),
        own: "Mask | None" = None,
    ) -> None:
        """`sources` hold the values to look for in text, such as a payload or an output. `words` are hidden too."""
        self.names = names
        self.own = own or self
        """Without what came from other queues."""
        self._quotations = Quotations(names)
        self._quotations.add_fields_of(list(sources))
        self._quotations.add(words)

    def text(self, text: str) -> str:
        return change_quoted(text, lambda quoted: HIDDEN.join(self.split(quoted)[::2])) if self._quotations else text

    def split(self, text: str) -> list[str]:
        """Stretches that are shown and stretches that are hidden, in turn. The first and the last are shown."""
        return self._quotations.split(text)

    def refusal(self, text: str) -> str:
        """Why an action on the item was refused."""
        return self.text(text)

    def optional(self, text: str | None) -> str | None:
        return text and self.text(text)

    def value(self, value: Any) -> Any:
        if not (self.names or self._quotations) or value is None or isinstance(value, bool):
            return value
        if isinstance(value, dict):
            return {self.key(key): self.field(key, inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.value(inner) for inner in value]
        if isinstance(value, str):
            return self.text(value)
        return value if self.text(str(value)) == str(value) else HIDDEN

    def key(self, key: str) -> str:
        return key if len(key) < WORD else self.text(key)

    def field(self, key: str, value: Any) -> Any:
        return HIDDEN if self.hides(key) else self.value(value)

    def hides(self, key: str) -> bool:
        return is_sensitive(key, self.names)


class Withholding(Mask):
    """For when nothing says which values to look for. Only our own wording, and the names of fields, remain."""

    def text(self, text: str) -> str:
        if isinstance(text, Sentence):
            return change_quoted(text, lambda _: HIDDEN)
        return text and WITHHELD

    def refusal(self, text: str) -> str:
        # An action quotes only the item's payload and reference, and whoever asked needs the reason.
        return self.own.text(text)

    def split(self, text: str) -> list[str]:
        return ["", text, ""]

    def value(self, value: Any) -> Any:
        if value is None:
            return None
        return dict.fromkeys(value, HIDDEN) if isinstance(value, dict) else HIDDEN


NO_MASK = Mask()
WITHHOLD = Withholding()
