"""A large instance's state, saved as a series of entries: a whole snapshot, and then what has changed since.

An entry costs what its steps did, however many tokens are alive and however much the variables hold. The workflow
notes each token that it touches, and only those are saved again. `saved.read_snapshot` puts the entries together.
"""

from typing import Any, NamedTuple

from pydantic_core import to_json

from maestro_queues.engine.patches import Patch, difference, replacement
from maestro_queues.engine.refusals import Refusal
from maestro_queues.engine.saved import SavedToken
from maestro_queues.engine.snapshot import Saver
from maestro_queues.engine.workflow import MaestroWorkflow

# Reading many small entries back costs more than their bytes, but so would writing a small snapshot every few steps.
_LEAST_BETWEEN_SNAPSHOTS = 64 * 1024


class Entry(NamedTuple):
    number: int
    """The entry numbered 0 is a whole snapshot, and takes the place of all earlier entries."""
    text: str


class Journal:
    """Each entry that it gives must be stored. If one is not, restore the instance from those that were."""

    def __init__(self, workflow: MaestroWorkflow) -> None:
        self._workflow = workflow
        self.size = 0
        """Of the last whole snapshot, in bytes."""
        self._since = self._number = 0
        self._frame: dict[str, Any] = {}
        self._tokens: dict[int, SavedToken] = {}
        self._refusals: list[Refusal] = []
        self._carriers: set[int] = set()
        """The tokens that were saved with a refusal, which they name by its place among those that stand."""

    def next_entry(self, *, with_undo_log: bool = True, with_payload: bool = True) -> Entry:
        saver = Saver(self._workflow, copies_tracked=False)
        frame = saver.frame(with_undo_log=with_undo_log, with_payload=with_payload)
        # Once the changes outweigh the snapshot, a new one at most doubles what they cost.
        if not self.size or self._since > max(self.size, _LEAST_BETWEEN_SNAPSHOTS):
            self._tokens, self._carriers = {}, set()
            tokens = [self._save(saver, token_id) for token_id in self._workflow.live]
            text = to_json([0, frame | {"tokens": tokens}]).decode()
            self.size, self._since, self._number = len(text), 0, 0
        else:
            self._number += 1
            text = to_json([self._number, difference(self._frame, frame), *self._token_changes(saver)]).decode()
            self._since += len(text)
        self._frame, self._refusals = frame, list(self._workflow.refusals.standing)
        self._workflow.touched = set()
        return Entry(self._number, text)

    def _token_changes(self, saver: Saver) -> tuple[list[tuple[int, int | None, Patch]], list[int]]:
        """Each changed token's id, the id of the token that its patch applies to, and the patch. Then those gone."""
        live, touched = self._workflow.live, sorted(self._touched())
        gone = [token_id for token_id in reversed(touched) if token_id not in live and token_id in self._tokens]
        changes: list[tuple[int, int | None, Patch]] = []
        for token_id in (each for each in touched if each in live):
            # A new token mostly carries on from one that has gone, and may hold the same large values.
            basis = token_id if token_id in self._tokens else gone.pop() if gone else None
            before = None if basis is None else self._forget(basis)
            saved = self._save(saver, token_id)
            if (patch := replacement(saved) if before is None else difference(before, saved)) is not None:
                changes.append((token_id, basis, patch))
        for token_id in gone:
            self._forget(token_id)
        return changes, gone

    def _touched(self) -> set[int]:
        workflow = self._workflow
        touched = workflow.touched or set()
        if list(workflow.refusals.standing)[: len(self._refusals)] != self._refusals:
            return touched | self._carriers
        return touched

    def _save(self, saver: Saver, token_id: int) -> SavedToken:
        saved = self._tokens[token_id] = saver.token(self._workflow.live[token_id])
        if "carried" in saved or "from_rounds" in saved or "carried" in saved.get("scope", ()):
            self._carriers.add(token_id)
        return saved

    def _forget(self, token_id: int) -> SavedToken:
        self._carriers.discard(token_id)
        return self._tokens.pop(token_id)
