"""The root of every error that is the user's to mend, as opposed to a bug in this package."""

from collections.abc import Iterable


class MaestroError(Exception):
    """Its message names the cause and the cure. Commands print it without a traceback and exit 2."""


class NotFound(MaestroError):
    """The thing named does not exist."""


class Conflict(MaestroError):
    """The request is well formed, but the present state does not allow it."""


class Invalid(MaestroError):
    """The value given is malformed, oversized or breaks a contract."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no known word is close."""
    import difflib

    nearest = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""
