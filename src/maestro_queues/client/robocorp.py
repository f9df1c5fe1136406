"""Runs a `robocorp-workitems` robot on queues: RC_WORKITEM_ADAPTER=maestro_queues.client.robocorp.Adapter

Output items wait here until their input is done, so that work which fails halfway passes nothing on.
"""

import os
import tempfile
import uuid
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from robocorp.tasks import teardown
from robocorp.workitems import BaseAdapter, EmptyQueue, State

from maestro_queues.attachable import LARGEST_FILE, AttachmentTooLarge, checked_name
from maestro_queues.client.claimed import ClaimedItem
from maestro_queues.client.client import Client
from maestro_queues.client.connection import ClaimLost, Refused, logger
from maestro_queues.errors import Conflict, Invalid

# A payload is an object here, and any JSON there.
_WRAPPER = "robocorp_payload"


@dataclass(kw_only=True)
class _WorkItem:
    payload: Any
    claimed: ClaimedItem | None = None
    """None for an output, and for a producer's input."""
    is_saved: bool = False
    files: dict[str, Path] = field(default_factory=dict)
    """Those of a work item that is in no queue yet."""


class Adapter(BaseAdapter):
    def __init__(self) -> None:
        self._queue = os.environ.get("MAESTRO_QUEUES_INPUT_QUEUE")
        self._next_queue = os.environ.get("MAESTRO_QUEUES_OUTPUT_QUEUE")
        self._reference_field = os.environ.get("MAESTRO_QUEUES_OUTPUT_REFERENCE")
        if not (self._queue or self._next_queue):
            raise Invalid("Set MAESTRO_QUEUES_INPUT_QUEUE, MAESTRO_QUEUES_OUTPUT_QUEUE or both to the names of queues.")
        self._client = Client()
        self._folder = tempfile.TemporaryDirectory(prefix="maestro-outputs-")
        self._items: dict[str, _WorkItem] = {}
        """The reserved input, and then its outputs."""
        self._has_reserved = False
        teardown(self._finish)

    def reserve_input(self) -> str:
        was_first, self._has_reserved = not self._has_reserved, True
        if self._queue is None and was_first:
            # A producer is started with one empty input.
            item_id, item = str(uuid.uuid4()), _WorkItem(payload={})
        elif self._queue is not None and (claimed := self._client.claim(self._queue, await_rate=True)) is not None:
            payload = claimed.specific_data
            item_id = str(claimed.id)
            item = _WorkItem(payload=payload[_WRAPPER] if set(payload) == {_WRAPPER} else payload, claimed=claimed)
        else:
            raise EmptyQueue("No work item is ready.")
        self._items = {item_id: item}
        return item_id

    def release_input(self, item_id: str, state: State, exception: dict[str, Any] | None = None) -> None:
        item = self._item(item_id)
        outputs = [each for each in self._items.values() if each is not item]
        self._items = {}
        try:
            if state is State.DONE:
                self._succeed(item_id, item, outputs)
            else:
                self._fail(item, exception or {}, len(outputs))
        except ClaimLost:
            logger.warning("Item %s was taken away while it was being worked on, so it was not marked.", item_id)
        finally:
            for path in Path(self._folder.name).iterdir():
                path.unlink()

    def create_output(self, parent_id: str, payload: Any = None) -> str:
        self._item(parent_id)
        self._items[output_id := str(uuid.uuid4())] = _WorkItem(payload=deepcopy(payload))
        return output_id

    def load_payload(self, item_id: str) -> Any:
        return deepcopy(self._item(item_id).payload)

    def save_payload(self, item_id: str, payload: Any) -> None:
        item = self._item(item_id)
        item.payload, item.is_saved = deepcopy(payload), True

    def list_files(self, item_id: str) -> list[str]:
        item = self._item(item_id)
        return list(item.claimed.attachments if item.claimed else item.files)

    def get_file(self, item_id: str, name: str) -> bytes:
        item = self._item(item_id)
        return item.claimed.attachments[name].read_bytes() if item.claimed else item.files[name].read_bytes()

    def add_file(self, item_id: str, name: str, content: bytes) -> None:
        if (item := self._item(item_id)).claimed:
            item.claimed.attach(name, content)
            return
        reserved = next(iter(self._items.values())).claimed
        with reserved._watch.over(f"The output's file {name} was not stored") if reserved else nullcontext():
            if len(content) > LARGEST_FILE:
                raise AttachmentTooLarge
            item.files[checked_name(name)] = path = Path(self._folder.name, uuid.uuid4().hex)
            path.write_bytes(content)

    def remove_file(self, item_id: str, name: str) -> None:
        if (item := self._item(item_id)).claimed:
            item.claimed.detach(name)
        else:
            del item.files[name]

    def _item(self, item_id: str) -> _WorkItem:
        if item_id not in self._items:
            raise Conflict(f"The work item {item_id} cannot be changed or read, since its input has been released.")
        return self._items[item_id]

    def _finish(self, task: Any) -> None:
        """As in Control Room, an input that is still reserved when its task has passed is done."""
        if self._items and task.exc_info is None:
            self.release_input(next(iter(self._items)), State.DONE)

    def _succeed(self, item_id: str, item: _WorkItem, outputs: list[_WorkItem]) -> None:
        claimed = item.claimed
        if claimed is not None and outputs:
            # Raises if the item is someone else's by now, whose outputs these would double.
            claimed.progress("Passing on its output items")
        result = {"payload": item.payload} if item.is_saved else {}
        problems = []
        for number, output in enumerate(outputs, 1):
            try:
                self._pass_on(output, number, claimed.key if claimed else item_id, claimed)
            except ClaimLost:
                raise
            except (Refused, Invalid) as error:
                problems.append(f"Output item {number} was refused: {error}")
        if outputs and self._next_queue is None:
            result["outputs"] = [each.payload for each in outputs]
        if claimed is None:
            if problems:
                raise Invalid("\n".join(problems))
        elif problems:
            # The work itself is done. As a technical failure it would be retried, and done twice.
            claimed.fail(f"The work was reported as done, but: {problems[0]}", detail="\n".join(problems))
        else:
            claimed.succeed(result or None)

    def _pass_on(self, output: _WorkItem, number: int, key: str, claimed: ClaimedItem | None) -> None:
        if self._next_queue is None:
            assert claimed is not None
            for name, path in output.files.items():
                claimed.attach(f"output-{number}-{name}", path)
            return
        payload = output.payload if isinstance(output.payload, dict) else {_WRAPPER: output.payload}
        # The key is the same in every attempt, so a retry of the input adds no output twice.
        reference = payload.get(self._reference_field) if self._reference_field else f"{key}-{number}"
        if reference is None:
            raise Invalid(f"it has no field '{self._reference_field}', which MAESTRO_QUEUES_OUTPUT_REFERENCE names.")
        try:
            self._client.add(self._next_queue, payload, reference=str(reference), attachments=output.files)
        except Refused as refusal:
            if refusal.code != "duplicate_reference" or "differs from what was first added" in str(refusal):
                raise

    def _fail(self, item: _WorkItem, exception: dict[str, Any], outputs: int) -> None:
        if item.claimed is not None:
            reason = ": ".join(str(part) for part in (exception.get("code"), exception.get("message")) if part)
            detail = f"Output items that were not passed on: {outputs}." if outputs else ""
            item.claimed.fail(reason, detail=detail, technical=exception.get("type") != "BUSINESS")
