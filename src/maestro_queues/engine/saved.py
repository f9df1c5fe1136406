"""The shape of a snapshot, and what the rest of the product may learn from one without loading its diagram.

Format 2 adds to format 1 the notes on the path, the refusals that stand, and how a loop's rounds are keyed.
It may also leave out the item's payload, and a large one is stored as the entries of a `Journal`.
"""

import json
from typing import Any, Literal, NotRequired, Self, TypedDict, cast

from maestro_queues.engine.patches import patched
from maestro_queues.engine.requests import Call, HttpCall, RunScript
from maestro_queues.engine.trail import SavedTrail, Trail

FORMAT = 2

_BARE_SNAPSHOT = {"format", "diagram", "counters", "variables", "path", "flows", "scope", "without_payload", "tokens"}
_BARE_TOKEN = {"id", "spec", "state", "parent", "occurrence", "request"}
_BARE_CALL = {"kind": Call.__name__, "id": "1"}

SavedCarried = list[int]
"""A refusal's index among those that stand, and the token's `Stage`."""


class SavedScope(TypedDict):
    visits: dict[str, int]
    interrupted: NotRequired[bool]
    caught: NotRequired[list[Any]]
    carried: NotRequired[SavedCarried]
    ended_clear: NotRequired[bool]
    own: NotRequired[dict[str, Any]]
    state: NotRequired[dict[str, Any]]
    variables: NotRequired[dict[str, Any]]
    """Those of a called process."""
    undoing: NotRequired[dict[str, Any]]


class SavedToken(TypedDict):
    id: int
    spec: str
    """The element's id, with a suffix after `#` if the element has several specs."""
    state: int
    parent: int
    occurrence: NotRequired[str]
    data: NotRequired[dict[str, Any]]
    caught: NotRequired[list[Any]]
    carried: NotRequired[SavedCarried]
    from_rounds: NotRequired[SavedCarried]
    request: NotRequired[dict[str, Any]]
    woken: NotRequired[bool]
    scope: NotRequired[SavedScope]


class SavedRefusal(TypedDict):
    outcome: Literal["failure", "defer"]
    element: str
    values: dict[str, Any]
    skipped: dict[str, int]
    reviewed: bool


class SavedEnd(TypedDict):
    success: bool
    fault: dict[str, Any] | None


class Snapshot(SavedTrail):
    format: int
    diagram: str
    counters: list[int]
    variables: dict[str, Any]
    scope: SavedScope
    tokens: list[SavedToken]
    answers: NotRequired[list[list[Any]]]
    refusals: NotRequired[list[SavedRefusal]]
    unrefused: NotRequired[dict[str, Any]]
    keys_by_position: NotRequired[bool]
    round_aliases: NotRequired[dict[str, dict[str, dict[str, str]]]]
    loop_steps: NotRequired[dict[str, int]]
    without_payload: NotRequired[bool]
    """The variable `queueItem` is saved as null, and stands for the item's payload."""
    undo_log: NotRequired[dict[str, Any]]
    ended: NotRequired[SavedEnd]


def read_snapshot(text: str) -> dict[str, Any]:
    """From a snapshot's JSON, or from a journal's entries, one to a line and in any order."""
    if not text.startswith("["):
        return dict(json.loads(text))
    first, *entries = sorted(map(json.loads, text.split("\n")), key=lambda entry: entry[0])
    snapshot: dict[str, Any] = first[1]
    tokens = {token["id"]: token for token in snapshot.pop("tokens")}
    for _, frame, changes, gone in entries:
        snapshot = snapshot if frame is None else patched(snapshot, frame)
        for token_id, basis, patch in changes:
            tokens[token_id] = patched(tokens.pop(basis, None), patch)
        for token_id in gone:
            del tokens[token_id]
    return snapshot | {"tokens": [tokens[token_id] for token_id in sorted(tokens)]}


def is_bare_start(snapshot: dict[str, Any]) -> bool:
    """Whether it has gone straight to a first handler, and holds nothing that did not come from the diagram."""
    return (
        len(snapshot["path"]) == 2
        and snapshot.keys() <= _BARE_SNAPSHOT
        and snapshot["scope"].keys() == {"visits"}
        and all(value is None for value in snapshot["variables"].values())
        and all(token.keys() <= _BARE_TOKEN and token.get("request") == _BARE_CALL for token in snapshot["tokens"])
    )


class SavedState:
    """A stored snapshot of any format, for reading only."""

    __slots__ = ("_snapshot",)

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(cast("Snapshot", read_snapshot(text)))

    # An instance that cannot be restored must still be shown and cancelled, so a missing part reads as empty.

    @property
    def trail(self) -> Trail:
        return Trail.load(self._snapshot) if self._snapshot.keys() >= {"path", "flows"} else Trail()

    @property
    def variables(self) -> dict[str, Any]:
        return self._snapshot.get("variables", {})

    @property
    def is_without_payload(self) -> bool:
        return "without_payload" in self._snapshot

    @property
    def active(self) -> list[str]:
        """The elements at which the instance runs or waits."""
        return list(dict.fromkeys(element for element, _ in self._requests()))

    @property
    def running_steps(self) -> set[str]:
        """The elements that have asked for a handler or an HTTP request."""
        kinds = (Call.__name__, RunScript.__name__, HttpCall.__name__)
        return {element for element, kind in self._requests() if kind in kinds}

    @property
    def user_values(self) -> list[Any]:
        """Every part that may hold users' data, as nested JSON of no promised shape."""
        parts = ("variables", "answers", "refusals", "unrefused", "undo_log")
        holders = [{"scope": self._snapshot.get("scope", {})}, *self._snapshot.get("tokens", ())]
        return [*(self._snapshot.get(part) for part in parts), *map(_without_times, holders)]

    def _requests(self) -> list[tuple[str, str]]:
        asking = (token for token in self._snapshot.get("tokens", ()) if "request" in token)
        return [(token["spec"].partition("#")[0], token["request"]["kind"]) for token in asking]


def _without_times(token: Any) -> dict[str, Any]:
    """A Python diagram saves each changed variable with a time, which must not pass for part of a sensitive value."""

    def untimed(holder: dict[str, Any], *keys: str) -> dict[str, Any]:
        return holder | {key: {name: each[1:] for name, each in holder[key].items()} for key in keys if key in holder}

    scope = token.get("scope", {})
    state = untimed(scope.get("state", {}), "ended")
    return {**token, "data": untimed(token.get("data", {}), "changes", "merged"), "scope": {**scope, "state": state}}
