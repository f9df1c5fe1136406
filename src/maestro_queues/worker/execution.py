"""One started step, from its launch to its answer."""

import re
import time
import traceback
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache, partial
from typing import Any

from maestro_queues.diagram.effects import RepeatPolicy
from maestro_queues.diagram.vocabulary import OUTCOME, VERDICT
from maestro_queues.engine.requests import Call, HttpCall, RunScript, StepError
from maestro_queues.errors import MaestroError
from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.handlers.declaration import Handler
from maestro_queues.handlers.invoke import invoke
from maestro_queues.handlers.isolation import Child, HandlerCrashed
from maestro_queues.handlers.outcomes import OUTCOME_UNKNOWN, BusinessError, StepFailure
from maestro_queues.handlers.task import NoteKind, Report, Task, TaskItem
from maestro_queues.intake.source import Source, read_source
from maestro_queues.jsondata import dumps, storable_text
from maestro_queues.project.secrets import WITHHELD
from maestro_queues.queues.renamed_steps import as_first_named
from maestro_queues.runtime.attachment_store import AttachmentStore, StoredItemFiles
from maestro_queues.runtime.driver import Answer
from maestro_queues.runtime.effects import Ending
from maestro_queues.runtime.progress import Step
from maestro_queues.runtime.run import Run
from maestro_queues.times import describe_duration
from maestro_queues.worker.bindings import Bindings
from maestro_queues.worker.session import Session
from maestro_queues.worker.threads import AsyncLoop

_NOTES_PER_STEP = 5000
# These stay as they are even if a secret is the same word, since they decide the mark.
_OUR_WORDS = (OUTCOME, "failureType")
_VERDICTS = ("success", "failure", "defer", "business", "technical")
_OUR_FIELDS = (*VERDICT, "statusCode", "headers", "body", "reference", "priority", "deadline")


@dataclass(frozen=True, slots=True)
class Finished:
    execution: "Execution"
    answer: Answer
    ending: Ending = Ending.ANSWERED
    source: Source | None = None

    @property
    def is_technical_failure(self) -> bool:
        result, error = self.answer.result, self.answer.error
        if error is not None:
            return not error.business
        return isinstance(result, dict) and (result.get(OUTCOME), result.get("failureType")) == ("failure", "technical")


@dataclass(frozen=True, slots=True)
class Noted:
    execution: "Execution"
    kind: NoteKind
    text: str


class Execution:
    """Made on the worker's own thread, and then called on another."""

    def __init__(
        self,
        run: Run,
        step: Step,
        loop: AsyncLoop,
        post: Callable[[Noted], None],
        bindings: Bindings,
        store: AttachmentStore,
    ) -> None:
        self.run, self.step, self._store = run, step, store
        self._loop, self._post, self._redactor = loop, post, bindings.redactor
        self.effect = run.effects.open.get(step.id)
        """None for a step that may run again, or that has no item."""
        self.session: Session | None = None
        self._notes = 0
        self._file_trouble: str | None = None
        self._interrupt: Callable[[], object] | None = None
        deployment = run.deployment
        node = deployment.program.diagram.nodes[step.element]
        self._reads_source = deployment.reads_source(node)
        self._handler = None if self._reads_source else deployment.handlers.find(node.id, node.name, node.type)
        if isinstance(step, RunScript):
            self._handler = deployment.script_handler(step)
        self.timeout: timedelta | None = self._handler.timeout if self._handler else None
        if self._handler is None and isinstance(step, HttpCall):
            self.timeout = deployment.project.settings.http_timeout
        self.began = time.monotonic()
        self.seconds = 0.0
        """How long the call itself took, once it has returned."""
        item, element, occurrence = run.item, node.id, step.occurrence
        if item is not None and item.renamed_steps:
            element, occurrence = as_first_named(item, element, occurrence)
        self._files = None if item is None else StoredItemFiles(store, item)
        self.task = Task(
            element=node.id,
            name=node.name,
            type=node.type,
            instance_id=run.id,
            _item=None
            if item is None
            else TaskItem(
                id=item.id,
                queue=item.queue,
                reference=item.reference,
                priority=item.priority.value,
                deadline=item.deadline,
                attempt=item.attempt,
                postponements=item.postponements,
                _payload=item.specific_data,
                source=None
                if item.source is None
                else {"dispatch": item.source.dispatch, "file": item.source.file, "row": item.source.row},
            ),
            _work=f"{item.key if item else run.id}\n{element}\n{occurrence}",
            _shared={
                "vars": dict(run.engine.variables_for(step.id)),
                "error": run.engine.error_for(step.id),
                "bindings": bindings.of(deployment, node.id),
                **_arguments(step),
            },
            _note=self._note,
            _files=self._files,
            _redactor=self._redactor or None,
        )

    def __call__(self) -> Finished:
        called = time.monotonic()
        finished = self._perform()
        if self._file_trouble is not None:
            finished = self._after_file_trouble(finished)
        if self._redactor and finished.source is None:
            finished = replace(finished, answer=self._without_secrets(finished.answer))
        self.seconds = time.monotonic() - called
        # The task refers back to this, and the cycle would keep the whole run until the garbage collector comes.
        self.task._note = None
        return finished

    def _perform(self) -> Finished:
        request_id, step = self.step.id, self.step
        try:
            if step.withheld:
                step = self.run.deployment.program.with_secrets(step, self.task._shared["bindings"])
                self.task._shared.update(_arguments(step))
            if self._handler is not None:
                return Finished(self, Answer(request_id, self._call(self._handler)))
            if self._reads_source:
                deployment, live = self.run.deployment, self.run.hooks.tends_drop_folders
                source = read_source(
                    deployment.project,
                    deployment.name,
                    self.run.queue,
                    now=self.run.advanced_at,
                    live=live,
                    upload=partial(self._store.upload, self.run.queue, in_step=True) if self.run.queue else None,
                    cancelled=lambda: self.task.cancelled,
                )
                return Finished(self, Answer(request_id, None), source=source)
            from maestro_queues.worker.http import send

            assert isinstance(step, HttpCall) and self.timeout is not None
            reply, ending = send(step, self.timeout, lambda: self.task.cancelled)
            if isinstance(reply, StepError):
                return self._failed(reply, ending)
            return Finished(self, Answer(request_id, reply))
        except Exception as error:
            return self._failed(_step_error(error), self._ending_of(error))

    def _after_file_trouble(self, finished: Finished) -> Finished:
        """We stopped the handler halfway, perhaps after its effect. Unless it finished even so, nobody can tell."""
        answer, deployment = finished.answer, self.run.deployment
        has_finished = answer.error is None and not deployment.program.is_refusal(self.step.element, answer.result)
        if has_finished or self._files is None or finished.ending is not Ending.ANSWERED:
            return finished
        if deployment.policy_of(self.step) is RepeatPolicy.IDEMPOTENT:
            return replace(finished, ending=Ending.CUT_OFF)
        self._files.pause_if_store_failed()
        message = f"The step may have taken effect before it failed over a file. {self._file_trouble}"
        return self._failed(StepError(code=OUTCOME_UNKNOWN, message=message, detail=_own_words(answer)), Ending.CUT_OFF)

    def _without_secrets(self, answer: Answer) -> Answer:
        """Everything that a step says passes through here or `_note` before it is stored."""
        text, json = self._redactor.text, partial(self._redactor.json, is_known_name=cache(self._is_known_name))
        if (error := answer.error) is not None:
            message, detail, response = text(error.message), text(error.detail), json(error.response)
            return answer._replace(error=replace(error, message=message, detail=detail, response=response))
        result = json(answer.result)
        if isinstance(result, dict):
            result |= {key: word for key in _OUR_WORDS if (word := answer.result.get(key)) in _VERDICTS}
        if result != answer.result:
            self._note("WARNING", f"The step's result held a secret's value, which is stored as {WITHHELD}.")
        return answer._replace(result=result)

    def _is_known_name(self, name: str) -> bool:
        """Whether we, the diagram, a schema or the payload name such a field, so that it is stored in any case."""
        run = self.run
        texts = [process.source.decode(errors="replace") for process in run.deployment.program.diagram.processes]
        schemas = run.queue and (run.queue.schema, run.queue.output_schema, run.queue.analytics_schema)
        texts.append(dumps([schemas, run.item and run.item.specific_data]))
        return name in _OUR_FIELDS or any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for text in texts)

    @property
    def used_key(self) -> bool:
        """Whether the target system may know the work by its key. A request with no handler is known by its content."""
        return self._handler is None or self.task._has_read_key

    def cancel(self) -> None:
        """A child process is killed and a coroutine cancelled. A thread can only be told."""
        self.task.cancelled = True
        if self._interrupt is not None:
            self._interrupt()

    def timed_out(self) -> Finished:
        assert self.timeout is not None
        limit = (
            describe_duration(self.timeout)
            if self.timeout.total_seconds() >= 60
            else f"{self.timeout.total_seconds():g}s"
        )
        message = f"The step '{self.step.element}' timed out after {limit}. It may still have taken effect."
        return self._failed(StepError(code="Timeout", message=message), Ending.CUT_OFF)

    def _call(self, handler: Handler) -> Any:
        session = self.session
        names = () if session is None else self.run.deployment.resources_of(handler)
        if not handler.isolated:
            if session is not None:
                self.task.resources = session.here.values.only(names)
            return invoke(handler.function, self.task, self._await)
        kept = session and session.child
        child = kept or Child(self._redactor)
        try:
            self._on_cancel(child.kill)
            return child.call(handler, self.task, names)
        finally:
            if child is not kept:
                child.end()

    def _await(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        future = self._loop.submit(coroutine)
        self._on_cancel(future.cancel)
        return future.result()

    def _on_cancel(self, interrupt: Callable[[], object]) -> None:
        self._interrupt = interrupt
        if self.task.cancelled:
            interrupt()

    def _note(self, kind: Report, text: str) -> None:
        if kind == "file_trouble":
            self._file_trouble = self._file_trouble or storable_text(self._redactor.text(text))
            kind = "WARNING"
        self._notes += 1
        if self._notes < _NOTES_PER_STEP:
            self._post(Noted(self, kind, storable_text(self._redactor.text(text))))
        elif self._notes == _NOTES_PER_STEP:
            self._post(Noted(self, "WARNING", f"The step has logged {_NOTES_PER_STEP:,} lines. The rest are not kept."))

    def _ending_of(self, error: Exception) -> Ending:
        was_interrupted = self.task.cancelled and self._interrupt is not None
        code = error.code if isinstance(error, StepFailure) else None
        if was_interrupted or isinstance(error, HandlerCrashed) or code == OUTCOME_UNKNOWN:
            return Ending.CUT_OFF
        return Ending.RESULT_LOST if code == "InvalidResult" else Ending.ANSWERED

    def _failed(self, error: StepError, ending: Ending) -> Finished:
        if ending is not Ending.ANSWERED and self.run.deployment.policy_of(self.step) is not RepeatPolicy.IDEMPOTENT:
            # A catch that names the error settles the doubt, and one for HttpError is drawn for plain refusals.
            code = OUTCOME_UNKNOWN if error.code == "HttpError" else error.code
            error = replace(error, code=code, repeatable=False)
        return Finished(self, Answer(self.step.id, error=error), ending)


def _own_words(answer: Answer) -> str:
    """Not a whole result: it is dropped, so nothing could mask the sensitive values that only it holds."""
    if answer.error is not None:
        return f"{answer.error.message}\n{answer.error.detail}"
    refusal = answer.result if isinstance(answer.result, dict) else {}
    return "\n".join(str(refusal[name]) for name in ("failureReason", "failureDetail") if refusal.get(name))


def _step_error(error: Exception) -> StepError:
    if isinstance(error, StepFailure):
        return StepError(
            code=error.code,
            message=str(error),
            detail=error.detail,
            business=isinstance(error, BusinessError),
            repeatable=error.code != "InvalidResult",
        )
    if isinstance(error, EvaluationError):
        return StepError(code=error.code, message=storable_text(str(error)))
    detail = "" if isinstance(error, MaestroError) else storable_text(traceback.format_exc())
    return StepError(code=type(error).__name__, message=storable_text(str(error)), detail=detail)


def _arguments(step: Step) -> dict[str, Any]:
    if isinstance(step, Call):
        return {"inputs": step.inputs, "settings": step.settings, "iterator": step.iterator}
    request = {name: getattr(step, name) for name in ("method", "url", "headers", "query", "body")}
    return {"inputs": request, "settings": {}, "iterator": None}
