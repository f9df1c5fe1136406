"""Who stands behind a name: a token's holder, or a person who has signed in."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from maestro_queues.access.people import list_people, with_other_names
from maestro_queues.access.principal import UNRESTRICTED, Principal
from maestro_queues.access.tokens import check_group, token_holders
from maestro_queues.errors import Invalid
from maestro_queues.project.settings import Settings
from maestro_queues.runtime.assignment import Membership, folded, names_in
from maestro_queues.runtime.human_tasks import TaskRecord
from maestro_queues.store.transaction import Transaction


def in_the_name_of(tx: Transaction, settings: Settings, name: str, groups: Collection[str] = ()) -> Principal:
    """For whoever can open the database, and so is believed. The name brings the groups that its holder has."""
    if len(name) > 254 or not name.isprintable() or names_in([name]) != {folded(name)}:
        raise Invalid("A decision is made in one name, of at most 254 characters and without any of , ; < >")
    named = (each for each in _everyone(tx, settings) if folded(each.name) == folded(name))
    holder = next(named, replace(UNRESTRICTED, name=name.strip()))
    holder = holder if holder.person_id is None else with_other_names(tx, holder)
    claimed = tuple(Membership(check_group(group)) for group in groups)
    return replace(holder, role=UNRESTRICTED.role, queue_ids=None, groups=holder.groups + claimed)


def assignees_by_mail(
    tx: Transaction, settings: Settings, tasks: Collection[TaskRecord]
) -> dict[str, list[TaskRecord]]:
    """The assigned tasks that each mail address's holder may decide. No address comes from an item's data."""
    theirs: dict[str, dict[int, TaskRecord]] = defaultdict(dict)
    for holder in _everyone(tx, settings):
        if (address := holder.email) is not None:
            holder = holder if holder.person_id is None else with_other_names(tx, holder)
            for task in tasks:
                if task.assignee and holder.why_not_decide(task) is None:
                    theirs[address.lower()][task.id] = task
    return {address: list(found.values()) for address, found in theirs.items()}


def _everyone(tx: Transaction, settings: Settings) -> list[Principal]:
    people = list_people(tx, settings.sign_in)
    return [*token_holders(tx), *(person.principal for person in people if person.principal)]
