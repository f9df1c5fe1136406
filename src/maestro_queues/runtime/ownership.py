"""Which queues are a project's own, and the storing of what its maestro.toml declares.

A queue belongs to the project that declared it. Any other may add to it, and neither performs it, changes its rules
nor purges it: two projects that chose the same name would otherwise take each other's items.
"""

import shlex

from sqlalchemy import select

from maestro_queues.errors import Conflict
from maestro_queues.intake.read_only import dispatches
from maestro_queues.project.folder import SETTINGS_FILE, Project
from maestro_queues.project.settings import QueuePolicy
from maestro_queues.queues.declare import Declaration, declare_queue
from maestro_queues.queues.queue import Queue, find_queue, queue_by_id
from maestro_queues.store.transaction import Transaction


class NotOwnQueue(Conflict):
    def __init__(self, project: Project, queue: Queue, action: str) -> None:
        if queue.project is None:
            owner, same = "the project that has its performer", ""
        else:
            owner = f"the project '{queue.project}'"
            same = f'If this is that project, write project = "{queue.project}" at the top of {SETTINGS_FILE}. '
        super().__init__(
            f"The queue '{queue.name}' belongs to {owner}, so the project '{project.name}' may add to it but not "
            f"{action}. {same}If the two are unrelated, give each a database of its own, or rename this "
            "one's queue and its dispatchers. "
            f"To hand the queue over to this project, run: maestro-queues queues adopt {shlex.quote(queue.name)}"
        )


def declaration_of(project: Project, name: str) -> Declaration:
    settings = project.queue(name)
    declaration = Declaration(
        name=project.queue_name(name),
        project=project.name,
        policy=QueuePolicy.model_validate({key: getattr(settings, key) for key in QueuePolicy.model_fields}).zoned(
            project.zone
        ),
        schema=project.schema(settings.payload_schema),
        output_schema=project.schema(settings.output_schema),
        analytics_schema=project.schema(settings.analytics_schema),
        has_performer=settings.performer is not None,
    )
    declaration.check()
    return declaration


def find_or_create_queue(tx: Transaction, project: Project, name: str) -> Queue | None:
    """The stored queue, unchanged. One that only maestro.toml has is stored first."""
    if (queue := find_queue(tx, name)) is not None or project.find_queue(name) is None:
        return queue
    tx.lock("declare")
    return find_queue(tx, name) or declare_queue(tx, declaration_of(project, name))


def may_declare(wanted: Declaration, stored: Queue) -> bool:
    if stored.project is not None:
        return stored.project == wanted.project
    # It has no owner yet. Where one project feeds it and another performs it, the second must get it.
    return wanted.has_performer or not stored.has_performer


def require_same_rules(project: Project, wanted: Declaration, stored: Queue) -> None:
    """A project may name another's queue in order to add to it. A rule that it writes there must be the owner's."""
    written = project.queue(wanted.name).model_fields_set
    rules = [key for key in QueuePolicy.model_fields if key in written]
    schemas = [key for key in ("schema", "output_schema", "analytics_schema") if getattr(wanted, key) is not None]
    changed = [key for key in rules if getattr(wanted.policy, key) != getattr(stored.policy, key)]
    changed += [key for key in schemas if getattr(wanted, key) != getattr(stored, key)]
    if changed:
        action = f"change its rules. To only add, leave {', '.join(changed)} out of [queues.{wanted.name}]"
        raise NotOwnQueue(project, stored, action)


def require_free_dispatcher_name(tx: Transaction, project: Project, name: str, feeds: str | None) -> None:
    """Runs and schedules are stored by a dispatcher's name, so two projects that shared one would take each other's."""
    latest = select(dispatches.c.queue_id).where(dispatches.c.dispatcher == name).order_by(dispatches.c.id.desc())
    if (queue_id := tx.execute(latest.limit(1)).scalar()) is None:
        return
    fed = queue_by_id(tx, queue_id)
    is_known_here = project.find_queue(fed.name) is not None or fed.name.casefold() == (feeds or "").casefold()
    if fed.project not in (None, project.name) and not is_known_here:
        raise Conflict(
            f"In this database, the dispatcher '{name}' feeds the queue '{fed.name}' of the project '{fed.project}'. "
            f"Rename [dispatchers.{name}] in {SETTINGS_FILE}, or give each project a database of its own."
        )


def adopt_queue(tx: Transaction, project: Project, name: str) -> Queue:
    """Make a queue this project's, with this project's rules, whoever had it."""
    return declare_queue(tx, declaration_of(project, name))
