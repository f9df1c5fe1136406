"""Carry out a diagram's mark on its item. The first one stands."""

from datetime import datetime
from typing import Any

from maestro_queues.engine.requests import Mark
from maestro_queues.project.settings import QueueSettings
from maestro_queues.project.working_calendar import parse_until
from maestro_queues.queues.claim import Claim
from maestro_queues.queues.item import Failure, FailureType
from maestro_queues.queues.mark import Marked, fail, postpone, succeed
from maestro_queues.queues.queue import Queue
from maestro_queues.runtime import effects
from maestro_queues.runtime.checkpoint import note
from maestro_queues.runtime.run import Run
from maestro_queues.sentences import Sentence, public
from maestro_queues.store.transaction import Transaction
from maestro_queues.times import BadTime, parse_when


def apply_mark(tx: Transaction, run: Run, mark: Mark) -> Marked | None:
    """None if it changed no item."""
    if run.claim is None or run.queue is None:
        note(tx, run, "ignored_mark", Sentence("Only a performer has an item to mark."), mark.element, "WARNING")
        return None
    if run.mark is not None:
        message = Sentence(
            "A second mark ({second}) was ignored. The first ({first}) stands.",
            second=public(mark.outcome),
            first=public(run.mark),
        )
        note(tx, run, "second_mark", message, mark.element, "WARNING")
        return None
    marked = _apply(tx, run, run.queue, run.claim, mark)
    run.mark = "failed" if marked.failure else mark.outcome
    effects.item_marked(run)
    return marked


def may_retry(error_code: str | None) -> bool:
    """A handler whose result could not be stored has done its work. A retry would do it again, and fail alike."""
    return error_code != "InvalidResult"


def _apply(tx: Transaction, run: Run, queue: Queue, claim: Claim, mark: Mark) -> Marked:
    if (doubt := effects.open_doubt(tx, run)) is not None and mark.outcome != "failed":
        reason = (
            f"The step '{doubt.label}' was cut off and may have taken effect, so the item cannot be {mark.outcome}."
        )
        return fail(tx, queue, claim, Failure(type=FailureType.TECHNICAL, reason=reason), retry=False, at=mark.element)
    if mark.outcome == "successful":
        return succeed(tx, queue, claim, mark.output, mark.analytics, at=mark.element)
    if mark.outcome == "failed":
        failure = Failure(type=FailureType(mark.failure_type), reason=mark.reason, detail=mark.detail)
        return fail(tx, queue, claim, failure, retry=doubt is None and may_retry(mark.error_code), at=mark.element)
    try:
        until, deadline = _until(tx, run, queue, mark.until), _deadline(tx, run, mark.deadline)
    except BadTime as error:
        failure = Failure(type=FailureType.TECHNICAL, reason=f"'{mark.element}' could not postpone the item: {error}")
        return fail(tx, queue, claim, failure, retry=False, at=mark.element)
    return postpone(tx, queue, claim, until, deadline, at=mark.element)


def _until(tx: Transaction, run: Run, queue: Queue, value: Any) -> datetime | None:
    if value is None or value == "":
        return None
    zone, settings = run.deployment.project.zone, run.deployment.settings
    # A trial stores its queue without limits.
    policy = settings if queue.policy.calendar is None and isinstance(settings, QueueSettings) else queue.policy
    return parse_until(value, zone, tx.now, policy.calendar_in(zone))


def _deadline(tx: Transaction, run: Run, value: Any) -> datetime | None:
    if value is None or value == "":
        return None
    return parse_when(value, run.deployment.project.zone, tx.now, end_of_day=True)
