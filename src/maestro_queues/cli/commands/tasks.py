"""`tasks`: decisions that instances wait for."""

import json
from typing import Annotated

import typer

from maestro_queues.cli.display import local, print_facts, print_json, remark, say
from maestro_queues.cli.local import local_caller
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption, named_values
from maestro_queues.operations.commands.instances import CompleteTask, ListTasks

app = typer.Typer(name="tasks", no_args_is_help=True)


@app.command("list")
def list_(
    queue: Annotated[str | None, typer.Argument(metavar="[QUEUE]", help="Default: all.")] = None,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """List the open tasks, with what each shows and asks. The oldest comes first."""
    with local_caller(project, database, queue) as caller:
        tasks = list(caller.every(ListTasks, "tasks", queue=queue))
    if as_json:
        print_json(tasks)
        return
    for task in tasks:
        say(f"Task {task.id}: {task.title}")
        item = task.item_id and f"{task.item_id} of {task.queue}" + (f" ({task.reference})" if task.reference else "")
        print_facts(
            {
                "Item": item,
                "Instance": None if item else task.instance_id,
                "Since": local(task.created_at, caller.zone),
                "Assignee": task.assignee,
                "Priority": task.priority,
                "Shows": json.dumps(task.inputs, ensure_ascii=False) if task.inputs else None,
                "Actions": ", ".join(task.options),
                "Answers": ", ".join(f"{name} ({kind})" for name, kind in task.fields.items()),
            }
        )
    if not tasks:
        remark("No task is open.")


@app.command()
def complete(
    task_id: Annotated[int, typer.Argument(metavar="ID")],
    action: Annotated[str | None, typer.Option(metavar="NAME", help="One of the task's actions.")] = None,
    answer: Annotated[
        list[str] | None, typer.Option(metavar="NAME=JSON", help="Another answer. What is not JSON is text.")
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Record a decision. A worker then carries the instance on."""
    answers = named_values(answer, "--answer")
    with local_caller(project, database) as caller:
        task = caller.run(CompleteTask, task_id=task_id, action=action, answers=answers)
    if as_json:
        print_json(task)
    else:
        say(f"Task {task.id}, {task.title}, is complete. A worker will carry its instance on.")
