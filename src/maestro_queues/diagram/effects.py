"""What becomes of a finished step when a later delivery or attempt of its item reaches it again."""

from enum import StrEnum

from maestro_queues.diagram.model import Behaviour, Node
from maestro_queues.errors import did_you_mean

SETTING = "effect"
"""The context row that declares it. Modelers keep a row, where they may drop an attribute that they do not know."""

DECLARED_IN_DIAGRAM = (Behaviour.HTTP, Behaviour.ADD, Behaviour.SEND_MESSAGE, Behaviour.HUMAN)

READING_METHODS = ("GET", "HEAD", "OPTIONS")


class RepeatPolicy(StrEnum):
    IDEMPOTENT = "idempotent"
    """It runs again."""
    ONCE = "once"
    """It does not run, and its stored result is used."""
    UNDECLARED = "undeclared"
    """It does not run, and the item fails."""


_WORDS = (RepeatPolicy.IDEMPOTENT.value, RepeatPolicy.ONCE.value)


def repeat_policy(
    node: Node,
    *,
    idempotent: bool = False,
    once: bool = False,
    method: str | None = None,
    unique_reference: bool = False,
) -> RepeatPolicy:
    """What the step's author declared, or else the default that is safe.

    `idempotent` and `once` are those of its Python handler, which may also stand in for an HTTP task. `method` is an
    HTTP task's, once evaluated. `unique_reference` says that an add's queue would refuse its items a second time.
    """
    if once or idempotent:
        return RepeatPolicy.ONCE if once else RepeatPolicy.IDEMPOTENT
    if node.behaviour is Behaviour.HANDLER:
        return RepeatPolicy.UNDECLARED
    if node.behaviour not in DECLARED_IN_DIAGRAM:
        return RepeatPolicy.IDEMPOTENT
    if (declared := declared_policy(node)) is not None:
        return declared
    harmless = (
        node.behaviour is Behaviour.HUMAN
        or (node.behaviour is Behaviour.HTTP and (method or "").upper() in READING_METHODS)
        or (node.behaviour is Behaviour.ADD and unique_reference)
    )
    return RepeatPolicy.IDEMPOTENT if harmless else RepeatPolicy.UNDECLARED


def declared_policy(node: Node) -> RepeatPolicy | None:
    return RepeatPolicy(word) if (word := _declared(node)) in _WORDS else None


def awaits_reply(node: Node) -> bool:
    """A message on a boundary, or one that starts an event subprocess, is news and no reply."""
    is_catch = node.behaviour in (Behaviour.AWAIT_MESSAGE, Behaviour.CATCH_EVENT)
    return is_catch and node.kind not in ("boundaryEvent", "startEvent")


def takes_declaration(node: Node) -> bool:
    return node.behaviour in DECLARED_IN_DIAGRAM or (node.behaviour is Behaviour.AWAIT_MESSAGE and awaits_reply(node))


def declaration(policy: RepeatPolicy) -> str:
    """The row, as a message quotes it."""
    return f'<uipath:input name="{SETTING}" value="{policy}"/>'


def why_misdeclared(node: Node) -> str | None:
    declared = _declared(node)
    if not takes_declaration(node):
        # Any other value is a setting of the handler's own.
        if declared not in _WORDS:
            return None
        cure = f"Write {declared}=True in its @handler." if node.behaviour is Behaviour.HANDLER else "Delete the row."
        kinds = "an HTTP task, an add, a sent or awaited message, or a human task"
        return f"'{node.label}' has the {SETTING} '{declared}', which only {kinds} can have. {cure}"
    if word := next((row.name.casefold() for row in node.context if row.name.casefold() in _WORDS), None):
        right = declaration(RepeatPolicy(word))
        return f"'{node.label}' has a context row '{word}', which nothing reads. Write {right}."
    if declared and declared not in _WORDS:
        cure = did_you_mean(declared[:80], _WORDS)
        return f"The {SETTING} of '{node.label}' is '{declared:.80}'. Write idempotent or once.{cure}"
    return None


def _declared(node: Node) -> str:
    """Rows that disagree give a word that is neither."""
    words = {(row.value or "").strip().casefold() for row in node.context if row.name.casefold() == SETTING}
    return " and ".join(sorted(words - {""}))
