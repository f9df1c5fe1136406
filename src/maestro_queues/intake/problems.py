"""What can be wrong with a source: the whole file, or one value in it.

A problem is stored with its dispatch, where every role reads it. So one that quotes the file is a `Sentence`.
"""

from maestro_queues.errors import Invalid
from maestro_queues.sentences import Sentence, public


class BadFile(Invalid):
    """The file is refused whole, before anything is stored."""


class BadValue(Invalid):
    """One value is wrong. The message is a predicate ("is not a number"): the caller knows the column."""

    def about(self, name: str, value: object, *, hidden: bool = False) -> Invalid:
        shown = public("the value") if hidden else quoted(value)
        return Invalid(Sentence("{name}: {value} {problem}.", name=public(name), value=shown, problem=public(self)))


def quoted(value: object) -> str:
    """A user's value, short and with its control characters spelled out."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:59] + "…")
