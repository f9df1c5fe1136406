"""The process of one trial. It reads a plan, and then answers to its waits, and writes the run's state after each."""

import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from maestro_queues.designer.xml_text import encode
from maestro_queues.errors import MaestroError, NotFound
from maestro_queues.handlers.declaration import Handler
from maestro_queues.handlers.outcomes import TechnicalError, defer, failure
from maestro_queues.handlers.task import Task
from maestro_queues.operations.caller import Caller
from maestro_queues.operations.commands.dispatching import SendMessage
from maestro_queues.operations.commands.tasks import CompleteTask, TaskView
from maestro_queues.runtime.human_tasks import list_tasks
from maestro_queues.runtime.task_endings import complete_task
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.testing.staging import stage
from maestro_queues.testing.trial import Trial, TrialResult

Reply = Callable[[dict[str, Any]], None]


def run_trial(plan: dict[str, Any], reply: Reply) -> None:
    real = plan["real"]
    deployment = stage(Path(plan["path"]), folder=Path(plan["root"]), source=encode(plan["text"]), with_handlers=real)
    stubs = {node.id: {} for node in deployment.missing_handlers() if real} | plan["stubs"]
    for element, stub in stubs.items():
        deployment.handlers.replace(Handler(function=_stand_in(stub), element=element, idempotent=True, resources=()))
    trial = Trial(deployment, stub=not real)

    def respond(workspace: Workspace, result: TrialResult) -> bool:
        reply(_state(workspace, result, list(stubs)))
        for line in sys.stdin if result.status == "waiting" else ():
            try:
                _apply(json.loads(line), trial, workspace, result)
                return True
            except MaestroError as error:
                reply({"error": str(error)})
        return False

    trial.run(plan["inputs"], plan["item"], respond)


def _stand_in(stub: dict[str, Any]) -> Callable[[Task], Any]:
    def step(_: Task) -> Any:
        match stub.get("does"):
            case "raises":
                raise TechnicalError("The stubbed step failed.", code=stub.get("value") or None)
            case "failure":
                return failure("The stubbed step refused the item.")
            case "defer":
                return defer()
        return stub.get("value")

    return step


def _apply(answer: dict[str, Any], trial: Trial, workspace: Workspace, result: TrialResult) -> None:
    if answer["kind"] == "timer":
        if not (times := [wait.due_at for wait in result.instance.waits if wait.kind == "timer" and wait.due_at]):
            raise NotFound("The run waits for no timer.")
        trial.skip(min(times) - result.now)
    elif answer["kind"] == "task":
        # Not through `run`, which would ask whether the task is assigned to whoever tries it.
        decision = CompleteTask.parse(answer["values"])
        with workspace.database.write() as tx:
            complete_task(
                tx,
                decision.task_id,
                action=decision.action,
                answers=decision.answers,
                by="designer",
                entry_point="a trial",
            )
    else:
        SendMessage.parse(answer["values"]).run(Caller.local(workspace))


def _state(workspace: Workspace, result: TrialResult, stubs: list[str]) -> dict[str, Any]:
    with workspace.database.read() as tx:
        tasks = [TaskView.of(task, tx.now).model_dump(mode="json") for task in list_tasks(tx)]
    return result.as_json() | {
        "flows": result.instance.flows,
        "tasks": tasks,
        "stubbed": [*result.stubbed, *stubs],
        "log": [{"element": each.element, "message": each.message} for each in result.events[-200:]],
        "cutShort": result.cut_short,
    }


def main() -> None:
    # The server removes this folder, even if it has had to kill this process.
    tempfile.tempdir = sys.argv[1]
    # What handlers print goes to the terminal, and not among the replies.
    with os.fdopen(os.dup(1), "w") as replies:
        os.dup2(2, 1)

        def reply(message: dict[str, Any]) -> None:
            print(json.dumps(message), file=replies, flush=True)

        try:
            run_trial(json.loads(sys.stdin.readline()), reply)
        except MaestroError as error:
            reply({"error": str(error)})


if __name__ == "__main__":
    main()
