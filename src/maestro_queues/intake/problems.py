"""What can be wrong with a source: the whole file, or one value in it."""

from maestro_queues.errors import Invalid


class BadFile(Invalid):
    """The file is refused whole, before anything is stored."""


class BadValue(Invalid):
    """One value is wrong. The message is a predicate ("is not a number"): the caller knows the column."""

    def about(self, name: str, value: object, *, hidden: bool = False) -> Invalid:
        return Invalid(f"{name}: {'the value' if hidden else quoted(value)} {self}.")


def quoted(value: object) -> str:
    """A user's value, short and with its control characters spelled out."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:59] + "…")
