"""Queue tasks for a program that has its own SpiffWorkflow parser, serializer and loop."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from SpiffWorkflow.bpmn import BpmnWorkflow
from SpiffWorkflow.bpmn.parser.BpmnParser import BpmnParser, full_tag
from SpiffWorkflow.exceptions import SpiffWorkflowException
from SpiffWorkflow.spiff.parser.task_spec import ServiceTaskParser, SpiffTaskParser
from SpiffWorkflow.spiff.serializer.task_spec import ServiceTaskConverter, SpiffBpmnTaskConverter
from SpiffWorkflow.spiff.specs.defaults import ServiceTask
from SpiffWorkflow.spiff.specs.spiff_task import SpiffBpmnTask
from SpiffWorkflow.task import Task

from maestro_queues.client.claimed import ClaimedItem
from maestro_queues.client.client import Client
from maestro_queues.diagram.behaviour import MARK_NAMES, plain_name
from maestro_queues.diagram.vocabulary import ITEM, OUTCOME, failure_type
from maestro_queues.errors import Invalid
from maestro_queues.handlers.outcomes import StepFailure

_item: ContextVar[ClaimedItem] = ContextVar("maestro_item")


class CreateQueueItem(ServiceTask):  # type: ignore[misc]
    """The operator `Orchestrator.CreateQueueItem`. Its parameters are those of `Client.add`."""

    def _execute(self, task: Task) -> bool:
        client = getattr(task.workflow.script_engine, "queue_client", None)
        if client is None:
            raise Invalid(f"'{self.bpmn_id}' adds an item. Set queue_client = Client(...) on your script engine.")
        arguments = {name: each["value"] for name, each in self.evaluate_params(task).items()}
        task.data[self.result_variable] = client.add(**arguments)
        return True


class MarkItem(SpiffBpmnTask):  # type: ignore[misc]
    """A service task whose id or name is `set_successful`, `set_failed` or `postpone`."""

    def _run_hook(self, task: Task) -> bool:
        if (item := _item.get(None)) is None:
            raise Invalid(f"'{self.bpmn_id}' marks an item, so its workflow must be run by trigger().")
        read, [drawn] = task.data.get, _marks(self.bpmn_id, self.bpmn_name)
        # A refusal stands, wherever the diagram has led it.
        if drawn == "failed" or read(OUTCOME) == "failure":
            technical = failure_type(str(read("failureType"))) == "technical"
            reason = read("failureReason") or self.bpmn_name or self.bpmn_id
            item.fail(str(reason), detail=str(read("failureDetail") or ""), technical=technical)
        elif drawn == "postponed" or read(OUTCOME) == "defer":
            item.postpone(read("postponeUntil"), deadline=read("postponeDeadline"))
        elif read(OUTCOME) in (None, "success"):
            item.succeed(read("itemOutput"), analytics=read("itemAnalytics"))
        else:
            item.fail(f"{OUTCOME} is {read(OUTCOME)!r:.80}, which is not one of: success, failure, defer.")
        return True


SERIALIZER_CONFIG = {CreateQueueItem: ServiceTaskConverter, MarkItem: SpiffBpmnTaskConverter}


def add_queue_tasks(parser: BpmnParser) -> None:
    """Teach one parser the queue's tasks. Every other service task is parsed as it was."""
    tag = full_tag("serviceTask")
    own_parser, own_spec = parser._get_parser_class(tag)

    def choose(process: Any, spec_class: type, node: Any, *arguments: Any, **settings: Any) -> Any:
        operator = SpiffTaskParser._parse_extensions(node).get("serviceTaskOperator")
        if operator is not None and operator["name"] == "Orchestrator.CreateQueueItem":
            return ServiceTaskParser(process, CreateQueueItem, node, *arguments, **settings)
        if operator is None and (marks := _marks(node.get("id"), node.get("name"))):
            if len(marks) > 1:
                raise Invalid(f"The id and the name of '{node.get('id')}' are different marks. Make them agree.")
            return SpiffTaskParser(process, MarkItem, node, *arguments, **settings)
        return own_parser(process, spec_class, node, *arguments, **settings)

    parser.OVERRIDE_PARSER_CLASSES = {**parser.OVERRIDE_PARSER_CLASSES, tag: (choose, own_spec)}


def trigger(
    client: Client,
    queue: str,
    create: Callable[[], BpmnWorkflow],
    run: Callable[[BpmnWorkflow], object],
    *,
    drain: bool = False,
) -> None:
    """Claim items one after another, and `run` a new workflow for each. One that it leaves unmarked fails."""
    for item in client.items(queue, drain=drain):
        with item:
            claimed = _item.set(item)
            try:
                workflow = create()
                workflow.task_tree.set_data(**{ITEM: item.specific_data})
                run(workflow)
            except SpiffWorkflowException as error:
                # Spiff wraps what a script raises, which would make a business error technical.
                raise (error.__context__ if isinstance(error.__context__, StepFailure) else error) from None
            finally:
                _item.reset(claimed)


def _marks(*names: str | None) -> set[str]:
    return {MARK_NAMES[plain] for name in names if (plain := plain_name(name or "")) in MARK_NAMES}
