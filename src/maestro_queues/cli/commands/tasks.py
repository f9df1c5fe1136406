"""`tasks`: decisions that instances wait for."""

import json
from collections.abc import Iterable
from dataclasses import replace
from datetime import tzinfo
from typing import Annotated

import typer

from maestro_queues.access.deciders import in_the_name_of
from maestro_queues.access.principal import Forbidden
from maestro_queues.cli.display import local, print_facts, print_json, remark, say
from maestro_queues.cli.local import LocalCaller, local_caller
from maestro_queues.cli.options import HERE, DatabaseOption, JsonOption, ProjectOption, named_values
from maestro_queues.errors import Invalid
from maestro_queues.operations.commands.attachments import ListTaskAttachments
from maestro_queues.operations.commands.tasks import CompleteTasks, GetTask, ListTasks, ReassignTask, TaskView
from maestro_queues.runtime.task_forms import Question, questions_of
from maestro_queues.sentences import in_zone
from maestro_queues.store.transaction import Actor

app = typer.Typer(name="tasks", no_args_is_help=True)

TaskId = Annotated[int, typer.Argument(metavar="ID")]


@app.command("list")
def list_(
    queue: Annotated[str | None, typer.Argument(metavar="[QUEUE]", help="Default: all.")] = None,
    name: Annotated[
        str | None, typer.Option("--for", metavar="NAME", help="Only those that this token or person may decide.")
    ] = None,
    closed: Annotated[bool, typer.Option("--closed", help="Those that have ended, newest first.")] = False,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """List the open tasks, with what each shows and asks. The oldest comes first."""
    with local_caller(project, database, queue) as caller:
        tasks = list(_named(caller, name).every(ListTasks, "tasks", queue=queue, mine=bool(name), closed=closed))
    if as_json:
        print_json(tasks)
        return
    for task in tasks:
        _print_task(task, caller.zone)
    if not tasks:
        remark("No task has ended." if closed else "No task is open.")


@app.command()
def show(
    task_id: TaskId, as_json: JsonOption = False, project: ProjectOption = HERE, database: DatabaseOption = None
) -> None:
    """Show a task. One that is no longer open says how it ended."""
    with local_caller(project, database) as caller:
        task = _named(caller, None).run(GetTask, task_id=task_id)
        files = caller.run(ListTaskAttachments, task_id=task_id)
    if as_json:
        print_json(task)
    else:
        _print_task(task, caller.zone, [file.name for file in files])


@app.command()
def complete(
    task_ids: Annotated[list[int], typer.Argument(metavar="ID...", help="Several are all decided, or none is.")],
    action: Annotated[str | None, typer.Option(metavar="NAME", help="One of the task's actions.")] = None,
    answer: Annotated[
        list[str] | None, typer.Option(metavar="NAME=JSON", help="Another answer. What is not JSON is text.")
    ] = None,
    comment: Annotated[str | None, typer.Option(metavar="TEXT", help="It is put on the item.")] = None,
    name: Annotated[
        str | None, typer.Option("--as", metavar="NAME", help="In whose name. Default: your user on this machine.")
    ] = None,
    group: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A group of theirs, besides those that are known.")
    ] = None,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Record a decision. A worker then carries the instance on."""
    decision = {"action": action, "answers": named_values(answer, "--answer"), "comment": comment}
    with local_caller(project, database) as caller:
        try:
            tasks = _named(caller, name, group).run(CompleteTasks, task_ids=task_ids, **decision)
        except Forbidden as refusal:
            raise Forbidden(f"{refusal} Say who decides with --as NAME, and if need be --group NAME.") from refusal
    if as_json:
        print_json(tasks[0] if len(task_ids) == 1 else tasks)
        return
    for task in tasks:
        say(f"Task {task.id}, {task.title}, is complete, in the name of {task.closed_by}.")
    say(f"A worker will carry {'its instance' if len(tasks) == 1 else 'their instances'} on.")


@app.command()
def reassign(
    task_id: TaskId,
    assignee: Annotated[
        str | None, typer.Argument(metavar="[ASSIGNEE]", help="Names or groups, with commas between them.")
    ] = None,
    anyone: Annotated[bool, typer.Option("--anyone", help="Leave it unassigned.")] = False,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why. It is kept in the history.")] = None,
    as_json: JsonOption = False,
    project: ProjectOption = HERE,
    database: DatabaseOption = None,
) -> None:
    """Give an open task to someone else."""
    if anyone == (assignee is not None):
        raise Invalid("Give either an assignee or --anyone.")
    with local_caller(project, database) as caller:
        command = ReassignTask.parse({"task_id": task_id, "assignee": assignee, "reason": reason or ""})
        task = command.run(_named(caller, None))
    if as_json:
        print_json(task)
    else:
        say(f"Task {task.id}, {task.title}, is now for {task.assignee or 'anyone'}.")


def _named(caller: LocalCaller, name: str | None, groups: list[str] | None = None) -> LocalCaller:
    """The history still names the user of this machine as the one who ran the command."""
    with caller.read() as context:
        principal = in_the_name_of(context.tx, context.project.settings, name or Actor.local().agent, groups or ())
    return replace(caller, principal=principal)


def _print_task(task: TaskView, zone: tzinfo, files: Iterable[str] = ()) -> None:
    say(f"Task {task.id}: {task.title}")
    item = task.item_id and f"{task.item_id} of {task.queue}" + (f" ({task.reference})" if task.reference else "")
    facts = {
        "Item": item,
        "Instance": None if item else task.instance_id,
        "Since": local(task.created_at, zone),
        "Until": task.expires_at and local(task.expires_at, zone),
        "Assignee": task.assignee,
        "Excluded": ", ".join(task.exclude),
        "Priority": task.priority,
        "Shows": json.dumps(task.inputs, ensure_ascii=False) if task.inputs else None,
        "Files": ", ".join(files),
    }
    if task.status == "open":
        facts["Actions"] = ", ".join(task.options)
        facts["Answers"] = ", ".join(map(_asked, questions_of(task.form, task.fields)))
    else:
        facts["Ended"] = in_zone(task.why_not or "", zone)
        facts["From"] = task.entry_point
        facts["Action"] = task.action
        facts["Answers"] = json.dumps(task.answers, ensure_ascii=False) if task.answers else None
    print_facts(facts)


def _asked(question: Question) -> str:
    kind = " | ".join(str(value) for value, _ in question.choices) or question.kind.removeprefix("long_")
    return f"{question.name} ({kind}{', required' * question.required})"
