"""The people who have signed in with the company's account."""

from datetime import datetime

from maestro_queues.access.people import Person, list_people, remove_person
from maestro_queues.access.roles import Right, Role
from maestro_queues.operations.caller import Context
from maestro_queues.operations.command import Query, Update
from maestro_queues.operations.views import View

_MANAGING = Right.ADMINISTER, "manage people"


class PersonView(View):
    name: str
    role: Role | None
    """Null if no mapping gives them access any longer."""
    queues: list[str] | None
    """Null is every queue."""
    groups: list[str]
    provider_groups: list[str]
    """As the provider gave them at their last sign-in."""
    signed_in_at: datetime


class ListPeople(Query[list[PersonView]]):
    """Everyone who has signed in with the company's account, with the access that they have now."""

    right, beyond_queues = _MANAGING

    def answer(self, context: Context) -> list[PersonView]:
        queues = {queue.id: queue.name for queue in context.principal.queues(context.tx)}
        return [_view(person, queues) for person in list_people(context.tx, context.project.settings.sign_in)]


class RemovePerson(Update[None]):
    """End their sessions, and free their name for another account. The provider decides who may sign in again."""

    name: str

    right, beyond_queues = _MANAGING

    def apply(self, context: Context) -> None:
        remove_person(context.tx, self.name)


def _view(person: Person, queues: dict[int, str]) -> PersonView:
    access = person.principal
    queue_ids = access.queue_ids if access else frozenset[int]()
    return PersonView(
        name=person.name,
        role=access.role if access else None,
        queues=None if queue_ids is None else sorted(queues[each] for each in queue_ids),
        groups=sorted({each.group for each in access.groups}) if access else [],
        provider_groups=person.provider_groups,
        signed_in_at=person.signed_in_at,
    )
