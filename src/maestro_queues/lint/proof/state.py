"""Where the tokens of a run are, and one move from there. Equal situations are equal values."""

from enum import IntEnum
from typing import Literal, NamedTuple

MoveKind = Literal[
    "passes", "skips", "throws", "signals", "fires", "enters", "repeats", "completes", "stalls", "prepares"
]
Address = tuple[int, ...]
"""The way down to a frame: the index of a token, the index of one of its bodies, and so on."""


class Phase(IntEnum):
    ARRIVED = 0
    """It has yet to look at its skip condition, or to count its rounds."""
    READY = 1
    ROUND = 2
    """One round of a task that loops."""
    RUNNING = 3
    """It holds the frames of a subprocess, or the rounds of a loop."""
    CAUGHT = 4
    """The event that it stands on has happened."""
    THROWING = 5
    """It has sent its messages, and has yet to throw the rest of its events."""


class Note(NamedTuple):
    """What is known of an event that is waited for. `part` is one of its definitions."""

    kind: Literal["checked", "heard", "due"]
    """Its condition has been looked at since the last write; one of several has happened; it must now be answered."""
    event: str
    part: int = 0


class AbstractToken(NamedTuple):
    node: str
    phase: Phase
    via: str = ""
    """The flow by which it reached a join."""
    fired: tuple[str, ...] = ()
    """The boundary timers that have fired, as long as their count matters."""
    rounds: int = 0
    bodies: tuple["Frame", ...] = ()
    notes: tuple[Note, ...] = ()


class Frame(NamedTuple):
    """One activation of the process or of a subprocess."""

    tokens: tuple[AbstractToken, ...]
    fired: tuple[str, ...] = ()
    closed: bool = False
    """It was interrupted, so its event subprocesses are disarmed."""
    volatile: int = 0
    """What tokens that are not represented may write at any time."""
    notes: tuple[Note, ...] = ()


class Location(NamedTuple):
    """A frame, and the way back out of it."""

    frame: Frame
    address: Address = ()
    scope: str | None = None
    outer: "Location | None" = None

    @property
    def depth(self) -> int:
        return len(self.address) // 2


class SearchState(NamedTuple):
    root: Frame
    facts: int
    marked: bool
    diverged: bool = False
    """Its tokens may see different outcomes, since a refusal belongs to the token that reported it."""


class End(NamedTuple):
    verdict: Literal["fine", "unmarked", "double", "stalled", "undecided", "crowded"]
    element: str


class TokenMove(NamedTuple):
    element: str
    action: MoveKind
    facts: int
    """Those that hold afterwards."""
    actor: Address = ()
    """The frame of the token that moves, then its index. For an event subprocess that fires, the index is -1."""
    frame: Address = ()
    """The frame that changes."""
    removes: tuple[int, ...] = ()
    adds: tuple[AbstractToken, ...] = ()
    closes: bool = False
    """It removes every token of the frame."""
    counted: str = ""
    """The event subprocess timer whose firing the frame remembers."""
    cancels: int | None = None
    """The depth of the outermost frame in which other tokens are lost."""
    marks: bool = False
    ends: Literal["fault", "stalled", "undecided"] | None = None
    reads: int = 0
    writes: int = 0
    assigns: int = 0
    flows: tuple[str, ...] = ()
    catcher: str | None = None
    elements: int | None = None
    refusal: str | None = None
    """`failure` or `defer`, where it matters that the handler returned that."""
    before: Frame | None = None
    """The root with the notes that the move leaves, to be changed in place of the state's own."""
