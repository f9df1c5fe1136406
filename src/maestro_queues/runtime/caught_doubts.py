"""What a diagram finds out about a cut-off step whose error it has caught by name.

The first step on that error path is taken to ask the target system. The cut-off step counts as not done if that one
refuses, or if the diagram then goes straight back, fails the item or postpones it. If the diagram goes on, or gets no
answer, the step may have taken effect: its row stays `CAUGHT`, and to reach it again puts the item in doubt.
"""

from maestro_queues.engine.requests import Mark, Progress, Request, RoutedError, Timer
from maestro_queues.queues.steps import StepState
from maestro_queues.runtime.driver import Answer
from maestro_queues.runtime.progress import Effect, Inquiry
from maestro_queues.runtime.run import Run


def begin_inquiry(run: Run, effect: Effect) -> None:
    run.effects.unwritten[effect] = (StepState.CAUGHT, None)
    run.effects.inquiries[effect] = Inquiry(has_other_cause=run.engine.has_refusal)


def step_reached(run: Run, request: Request) -> None:
    """Before the record is consulted about it."""
    if isinstance(request, Mark | Progress | Timer):
        return
    round = run.engine.round_of(request.id)
    for effect, inquiry in list(run.effects.inquiries.items()):
        if (request.element, request.occurrence) == (effect.element, effect.occurrence):
            _close(run, effect, not_done=not _lacks_answer(run, inquiry))
        elif _is_another_round(effect, round):
            inquiry.has_other_cause = True
        elif inquiry.asker in (None, request.element) and run.engine.error_for(request.id) is not None:
            inquiry.asker, inquiry.request_id = request.element, request.id
        else:
            _close(run, effect, not_done=False)


def step_answered(run: Run, answer: Answer) -> None:
    for effect, inquiry in list(run.effects.inquiries.items()):
        if inquiry.request_id != answer.request_id:
            inquiry.has_other_cause = True
        elif answer.error is None and run.deployment.program.is_refusal(inquiry.asker or "", answer.result):
            _close(run, effect, not_done=True)
        else:
            inquiry.is_unanswered = answer.error is not None


def step_not_heard(run: Run, request_id: str) -> None:
    """It was withdrawn, or given its stored result, which tells of an earlier try."""
    for inquiry in run.effects.inquiries.values():
        inquiry.is_unanswered |= inquiry.request_id == request_id


def error_routed(run: Run, routed: RoutedError) -> None:
    """Only the asking step may fail and be tried again. After any other error, no way back is a straight one."""
    for effect, inquiry in list(run.effects.inquiries.items()):
        inquiry.has_other_cause = True
        if routed.element != inquiry.asker and not _is_another_round(effect, routed.round):
            _close(run, effect, not_done=False)


def loop_began(run: Run) -> None:
    """A step that the loop's next pass comes to was not reached by its own error path."""
    for effect, inquiry in list(run.effects.inquiries.items()):
        if effect.round is not None and inquiry.has_other_cause:
            _close(run, effect, not_done=False)


def item_marked(run: Run) -> None:
    for effect, inquiry in list(run.effects.inquiries.items()):
        is_the_cause = run.mark != "successful" and not (inquiry.has_other_cause or _lacks_answer(run, inquiry))
        _close(run, effect, not_done=is_the_cause)


def _lacks_answer(run: Run, inquiry: Inquiry) -> bool:
    return inquiry.is_unanswered or inquiry.request_id in run.engine.requests


def _is_another_round(effect: Effect, round: int | None) -> bool:
    return round is not None and effect.round not in (None, round)


def _close(run: Run, effect: Effect, *, not_done: bool) -> None:
    del run.effects.inquiries[effect]
    if not_done:
        run.effects.unwritten[effect] = (StepState.NOT_DONE, None)
