"""What holds for every command, including one that is added later."""

import importlib
import pkgutil
from dataclasses import replace

import pytest

from maestro_queues.access.principal import UNRESTRICTED, Forbidden
from maestro_queues.access.roles import Role
from maestro_queues.errors import Conflict, Invalid, NotFound
from maestro_queues.operations import commands
from maestro_queues.operations.actions import Change, Edit, Postpone
from maestro_queues.operations.caller import Caller
from maestro_queues.operations.command import Command, Query
from maestro_queues.operations.commands.acting import ActOnMatches
from maestro_queues.operations.mask import HIDDEN
from maestro_queues.queues.contract import ContractViolation
from maestro_queues.queues.item import Item
from maestro_queues.queues.lookup import get_item
from maestro_queues.sentences import Sentence

IBAN = "PT50000201231234567890154"

MODULES = [
    importlib.import_module(each.name) for each in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}.")
]
COMMANDS = [
    each
    for module in MODULES
    for each in vars(module).values()
    if isinstance(each, type) and issubclass(each, Command) and each.__module__ == module.__name__
]


def caller(**principal):
    """It has no workspace, so a command that got past its checks would fail otherwise than by a refusal."""
    return Caller(workspace=None, principal=replace(UNRESTRICTED, **principal))


def test_every_command_checks_the_role_before_it_reads_anything():
    refused = [(kind, role) for kind in COMMANDS for role in Role if not role.has(kind.right)]
    assert len({kind for kind, _ in refused}) > 20
    for kind, role in refused:
        with pytest.raises(Forbidden, match="may not"):
            kind.model_construct().run(caller(role=role))


def test_what_reaches_every_queue_is_refused_to_a_limited_token():
    reaching = [kind for kind in COMMANDS if kind.beyond_queues]
    assert {"CreateQueue", "CreateToken", "ListTokens", "RevokeToken", "SendMessage"} <= {
        kind.__name__ for kind in reaching
    }
    for kind in reaching:
        with pytest.raises(Forbidden, match="limited to some queues"):
            kind.model_construct().run(caller(queue_ids=frozenset([1])))


class Careless(Query[Item]):
    """Returns a stored record, with no thought for who asks."""

    item_id: int
    refuse: bool = False

    def answer(self, context):
        item = get_item(context.tx, self.item_id)
        if self.refuse:
            raise Conflict(Sentence("{reference} is taken.", reference=item.reference))
        return item


def test_a_command_that_forgets_the_reader_leaks_nothing(desk):
    queue, other = desk(sensitive=["iban"]), desk("other")
    item_id = queue.add(IBAN, specific_data={"iban": IBAN})
    assert queue.run(Careless(item_id=item_id)).reference == IBAN
    shown = queue.run(Careless(item_id=item_id), Role.VIEWER)
    assert (shown.reference, shown.specific_data) == (HIDDEN, {"iban": HIDDEN})
    with pytest.raises(Conflict, match=f"^{HIDDEN} is taken"):
        queue.run(Careless(item_id=item_id, refuse=True), Role.VIEWER)
    with pytest.raises(NotFound):
        Careless(item_id=item_id).run(replace(caller(queue_ids=frozenset([other.queue.id])), workspace=queue.workspace))


def test_an_edit_is_checked_keeps_hidden_values_and_reaches_only_new_items(desk):
    queue = desk(sensitive=["iban"], schema={"type": "object", "properties": {"amount": {"type": "number"}}})
    failed, new = queue.failed("failed", amount=1), queue.add("new", specific_data={"iban": IBAN, "amount": 1})
    with pytest.raises(ContractViolation):
        queue.act(new, Edit(set={"amount": "ten"}))
    with pytest.raises(Conflict, match="Only new items"):
        queue.act(failed, Edit(set={"amount": 2}))
    queue.act(new, Edit(payload=queue.detail(new).specific_data | {"amount": 2}))
    assert queue.bulk(Edit(set={"note": "urgent"})).done == 1
    assert queue.item(new).specific_data == {"iban": IBAN, "amount": 2, "note": "urgent"}
    assert queue.item(failed).specific_data == {"amount": 1}


def test_a_duration_means_one_time_for_every_item(desk):
    queue = desk()
    ids = queue.many(60)
    queue.bulk(Postpone(until="2h"))
    assert len({queue.item(item_id).postpone_until for item_id in ids}) == 1


def test_a_word_stands_for_null_and_a_field_left_out_is_kept(desk):
    queue = desk()
    item_id = queue.add("a", deadline=(deadline := queue.later(days=1)), postpone_until=queue.later(hours=1))
    queue.act(item_id, Change.parse({"priority": " HIGH"}))
    assert (queue.item(item_id).priority, queue.item(item_id).deadline) == ("high", deadline)
    queue.act(item_id, Change.parse({"deadline": "None"}))
    queue.act(item_id, Postpone.parse({"until": "now"}))
    assert (queue.item(item_id).deadline, queue.find(state="ready")) == (None, ["a"])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"queue": "q", "filter": {}}, "counted first"),
        ({"filter": {"status": "new"}, "as_of": "2030-01-01T00:00:00Z"}, "Name the items by id"),
        ({"queue": "q", "filter": {"id": None}}, "'id' is empty"),
        ({"filter": {"id": 1}, "do": {"action": "postpone", "until": "soon"}}, "is not a date"),
        ({"filter": {"id": 1}, "do": {"action": "delete", "raeson": "x"}}, "Did you mean 'reason'"),
        ({"filter": {"id": 1}, "do": {"action": "edit"}}, "a field to set"),
    ],
)
def test_an_action_that_is_not_fully_stated_is_refused(values, message):
    with pytest.raises(Invalid, match=message):
        ActOnMatches.parse({"do": {"action": "delete"}} | values)
