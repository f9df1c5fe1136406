"""Messages. Each goes to one wait, or starts dispatchers, or is kept for a wait that has not begun yet."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import Any, Literal

from sqlalchemy import delete, insert, select, update

from maestro_queues.diagram.dependencies import split_reference
from maestro_queues.diagram.reader import parse_diagram
from maestro_queues.engine.program import load_program
from maestro_queues.engine.requests import AwaitMessage
from maestro_queues.errors import Invalid
from maestro_queues.expressions.python_text import Language
from maestro_queues.handlers.declaration import Handlers
from maestro_queues.jsondata import bounded, checked_text
from maestro_queues.project.folder import Project
from maestro_queues.queues import history
from maestro_queues.runtime.deployment import Deployment, load_dispatcher
from maestro_queues.runtime.run import Run
from maestro_queues.runtime.start import Started, start_dispatcher
from maestro_queues.runtime.tables import messages, waits
from maestro_queues.runtime.waits import lock_waits, open_wait
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.transaction import Transaction

_LONGEST_KEY = 256
# Seconds, for a message that format 1 delivered.
_FORMAT_1_TTL = 3600


@dataclass(frozen=True, kw_only=True, slots=True)
class Delivery:
    outcome: Literal["delivered", "started", "kept"]
    instance_id: str | None = None
    """The instance that was waiting."""
    started: tuple[Started, ...] = ()

    def as_json(self) -> dict[str, Any]:
        started = [
            {"dispatcher": s.dispatcher, "dispatch_id": s.dispatch_id, "instance_id": s.instance_id}
            for s in self.started
        ]
        return {"outcome": self.outcome, "instance_id": self.instance_id, "started": started}


def send_message(
    tx: Transaction, project: Project, name: str, *, correlation: str | None = None, payload: Any = None
) -> Delivery:
    """The longest wait with its correlation gets it. Failing that, the longest wait that has no correlation.

    Every wait for a signal of this name gets it too.
    """
    _check_keys(name, correlation)
    payload = bounded(payload, "the message")
    answer = _answer(project, correlation, payload)
    signalled = _broadcast(tx, name, answer)
    if (instance_id := _hand_over(tx, name, answer)) is not None:
        return Delivery(outcome="delivered", instance_id=instance_id)
    if listeners := _listeners(project, name):
        if not isinstance(payload, dict | None):
            raise Invalid(f"The message '{name}' starts a dispatcher, so its payload must be an object of inputs.")
        trigger = f"the message '{name}'"
        started = (start_dispatcher(tx, each, trigger=trigger, inputs=payload, message=name) for each in listeners)
        return Delivery(outcome="started", started=tuple(started))
    if signalled:
        return Delivery(outcome="delivered", instance_id=signalled[0])
    _keep(tx, name, answer)
    return Delivery(outcome="kept")


def await_message(tx: Transaction, run: Run, request: AwaitMessage) -> bool:
    """Begin a wait. True if a message had come early, and the wait is due at once."""
    _check_keys(request.name, request.correlation)
    # Senders hold it too, so that a message and its wait cannot pass each other unseen.
    lock_waits(tx)
    events = run.deployment.program.diagram.nodes[request.element].events
    if any(event.kind == "signal" and event.name == request.name for event in events):
        # A signal is for those who wait when it is sent.
        description = Sentence("the signal '{name}'", name=request.name)
        open_wait(tx, run, request, "signal", description, message_name=request.name)
        return False
    early = select(messages).where(messages.c.name == request.name, messages.c.expires_at > tx.now)
    if request.correlation is not None:
        early = early.where(messages.c.correlation == request.correlation)
    answer = {}
    if (message := tx.execute(early.order_by(messages.c.id).limit(1)).first()) is not None:
        tx.execute(delete(messages).where(messages.c.id == message.id))
        answer = {"due_at": tx.now, "answer": _answer(run.deployment.project, message.correlation, message.payload)}
    description = Sentence("the message '{name}'", name=request.name)
    if request.correlation:
        description = Sentence("{message} for '{correlation}'", message=description, correlation=request.correlation)
    open_wait(
        tx, run, request, "message", description, message_name=request.name, correlation=request.correlation, **answer
    )
    return bool(answer)


def pass_on(tx: Transaction, unused: Iterable[Any]) -> None:
    """Offer again the messages of waits that were withdrawn before their instance could read them."""
    for wait in unused:
        if wait.kind == "message" and wait.answer and _hand_over(tx, wait.message_name, wait.answer) is None:
            _keep(tx, wait.message_name, wait.answer)


def expire_messages(tx: Transaction, limit: int = 1000) -> int:
    lock_waits(tx)
    old = select(messages.c.id).where(messages.c.expires_at <= tx.now).limit(limit)
    expired = tx.execute(delete(messages).where(messages.c.id.in_(old)).returning(messages.c.name)).scalars().all()
    for name in set(expired):
        text = Sentence(
            "Nothing waited for the message '{name}' within message_ttl, so it was dropped.", name=public(name)
        )
        history.record(tx, "message_expired", text, queue_id=None, level="WARNING")
    return len(expired)


def _answer(project: Project, correlation: str | None, payload: Any) -> dict[str, Any]:
    """A message as its wait holds it. Whoever cancels the instance may have no project to ask for `message_ttl`."""
    return {"result": payload, "correlation": correlation, "ttl": project.settings.message_ttl.total_seconds()}


def _broadcast(tx: Transaction, name: str, answer: dict[str, Any]) -> list[str]:
    lock_waits(tx)
    waiting = select(waits).where(waits.c.message_name == name, waits.c.due_at.is_(None), waits.c.kind == "signal")
    return [_deliver(tx, wait, name, answer) for wait in tx.execute(waiting.order_by(waits.c.id)).all()]


def _hand_over(tx: Transaction, name: str, answer: dict[str, Any]) -> str | None:
    lock_waits(tx)
    named = select(waits).where(waits.c.message_name == name, waits.c.due_at.is_(None), waits.c.kind == "message")
    named = named.order_by(waits.c.id).limit(1)
    # A wait that takes any message must not take the one that another wait has asked for.
    for key in dict.fromkeys((answer["correlation"], None)):
        if (wait := tx.execute(named.where(waits.c.correlation == key)).first()) is not None:
            return _deliver(tx, wait, name, answer)
    return None


def _deliver(tx: Transaction, wait: Any, name: str, answer: dict[str, Any]) -> str:
    tx.execute(update(waits).where(waits.c.id == wait.id).values(due_at=tx.now, answer=answer))
    history.record(
        tx,
        "message",
        Sentence("The message '{name}' arrived.", name=name),
        queue_id=wait.queue_id,
        item_id=wait.item_id,
        instance_id=wait.instance_id,
        element=wait.element,
    )
    tx.wake_workers()
    return str(wait.instance_id)


def _keep(tx: Transaction, name: str, answer: dict[str, Any]) -> None:
    message = {"name": name, "correlation": answer["correlation"], "payload": answer["result"]}
    tx.execute(insert(messages), message | {"expires_at": tx.now + timedelta(seconds=answer.get("ttl", _FORMAT_1_TTL))})


def _listeners(project: Project, message: str) -> list[Deployment]:
    return [
        load_dispatcher(project, name, Handlers())
        for name, settings in project.settings.dispatchers.items()
        for file, process in [split_reference(settings.diagram, project.root)]
        if message in _start_messages(project.file(file).read_bytes(), file, process, settings.language)
    ]


@lru_cache(maxsize=64)
def _start_messages(source: bytes, name: str, process: str | None, language: Language) -> tuple[str, ...]:
    """Cached, since every message that nothing waits for asks this inside a transaction."""
    return load_program(parse_diagram(source, name, process=process, language=language)).start_messages


def _check_keys(name: str, correlation: str | None) -> None:
    if not name.strip():
        raise Invalid("A message needs a name.")
    for what, text in (("The message's name", name), ("The message's correlation", correlation or "")):
        if len(checked_text(text, what)) > _LONGEST_KEY:
            raise Invalid(f"{what} has {len(text):,} characters, and the limit is {_LONGEST_KEY}.")
