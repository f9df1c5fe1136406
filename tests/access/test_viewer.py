"""Where a masked value came from, and what becomes of it in an edit."""

from dataclasses import dataclass, replace

import pytest
from sqlalchemy import update

from maestro_queues import BusinessError, success
from maestro_queues.access.principal import MASKED, UNRESTRICTED
from maestro_queues.access.roles import Role
from maestro_queues.errors import Invalid, NotFound
from maestro_queues.operations.caller import Caller
from maestro_queues.operations.commands.acting import ActOnItem
from maestro_queues.operations.commands.comments import EditComment, GetComment, PostComment
from maestro_queues.operations.commands.tasks import CompleteTask, ListTasks
from maestro_queues.operations.logs import LogFilter, search_logs
from maestro_queues.operations.removal import remove_queue
from maestro_queues.operations.viewer import Viewer
from maestro_queues.queues import history
from maestro_queues.queues.queue import get_queue, queue_by_id
from maestro_queues.queues.removal import remove_chains
from maestro_queues.queues.tables import queues
from maestro_queues.sentences import Sentence
from maestro_queues.testing import Maestro
from tests.engine import diagrams as d
from tests.runtime.projects import kept_databases, kind, own_imports, perform, project, sqlite_only  # noqa: F401
from tests.runtime.test_adds import CHILD, add_node, parent
from tests.runtime.test_doubt import until_cancelled
from tests.runtime.test_effects import declared, performer
from tests.store.freeze import FORMATS
from tests.store.test_formats import load

# ruff: noqa: F811

IBAN, OTHER = "PT50000201231234", "GB29NWBK60161331"
GUARDED_CHILD = '[queues.child]\nperformer = "child.bpmn"\nsensitive = ["iban"]'


def shown(maestro, value, reader=MASKED):
    with maestro.workspace.database.read() as tx:
        return Viewer(tx, reader).show(value)


def limited_to(item):
    return replace(UNRESTRICTED, queue_ids=frozenset([item.queue_id]))


def test_a_value_stays_hidden_after_the_item_and_the_queue_that_it_came_from_are_removed(project):
    maestro = project(parent(), GUARDED_CHILD, files=CHILD)
    maestro.replace("do_child", returns=success({"iban": IBAN, "memo": f"to {IBAN}", "paid": 7}))
    item = perform(maestro, {"child": "C"})
    for reader, name in ((MASKED, "child"), (limited_to(item), "•••")):
        record = shown(maestro, item, reader).output
        assert (record["Output"], record["QueueName"]) == ({"iban": "•••", "memo": "to •••", "paid": 7}, name)
    assert shown(maestro, item, limited_to(item)).specific_data == {"child": "C"}
    with maestro.workspace.database.write() as tx:
        remove_chains(tx, [item.output["Id"]])
    # Nothing says any more which of its text is sensitive.
    assert (shown(maestro, item).output, shown(maestro, item).specific_data) == ("•••", {"child": "C"})
    with maestro.workspace.database.write() as tx:
        remove_queue(tx, queue_by_id(tx, item.output["QueueDefinitionId"]))
    assert IBAN not in repr(shown(maestro, item))


@pytest.mark.parametrize("bulk", [False, True])
def test_a_child_hides_what_its_parent_did_even_once_that_is_erased(project, bulk):
    child = {"Reference": "C", "SpecificContent": {"iban": "x", "to": f"PT50 0002 0123 1234, {OTHER}", "paid": 7}}
    rows = d.typed("Orchestrator.BulkAddQueueItems", context={"queueName": "child"}, inputs={"Items": [child]})
    step = d.node("sendTask", "add", rows) if bulk else add_node(child, queue="child")
    maestro = project(d.process("start > find > add > set_successful", step), 'sensitive = ["iban"]\n[queues.child]')
    maestro.replace("find", returns={"found": {"iban": OTHER}})
    maestro.act(perform(maestro, {"iban": IBAN}), "erase")
    [added] = maestro.items("child")
    assert shown(maestro, added).specific_data == {"iban": "•••", "to": "•••, •••", "paid": 7}
    assert shown(maestro, added, limited_to(added)) == added


@sqlite_only
@pytest.mark.parametrize(("queue", "is_shown"), [("work", True), ("child", False), ("=vars.where", False)])
def test_a_dispatchers_log_is_withheld_from_its_start_if_it_can_reach_a_sensitive_queue(project, queue, is_shown):
    dispatcher = d.process("start > query > add > end", add_node({"Reference": "C"}, queue=queue))
    maestro = project(settings=GUARDED_CHILD, dispatcher=dispatcher, files=CHILD)
    maestro.replace("query", lambda task: task.log(IBAN) or 1 / 0)
    maestro.dispatch("load")
    with maestro.workspace.database.read() as tx:
        [line] = search_logs(tx, LogFilter(only="log"), reader=MASKED).items
    assert (line.message == IBAN) is is_shown


def test_a_value_is_followed_through_a_queue_in_between(project):
    waiting = add_node({"Reference": "C"}, queue="child", type="CreateAndWaitForQueueItem")
    files = CHILD | {"middle.bpmn": d.process("start > add > set_successful", waiting)}
    maestro = project(
        parent(queue="middle"), GUARDED_CHILD + '\n[queues.middle]\nperformer = "middle.bpmn"', files=files
    )
    maestro.add(
        "child", {"iban": IBAN}, reference="C", postpone_until=maestro.now.replace(year=maestro.now.year + 1, day=1)
    )
    maestro.replace("do_child", raises=BusinessError(f"{IBAN} is closed"))
    item = perform(maestro, {"child": "M"})
    maestro.advance(days=400)
    maestro.drain()
    assert shown(maestro, maestro.item(item), limited_to(item)).failure.reason == (
        "The item 'M' of the queue '•••' failed: The item 'C' of the queue '•••' failed: ••• is closed"
    )


@sqlite_only
def test_a_record_of_a_new_kind_is_masked_and_kept_within_its_queue(project):
    @dataclass
    class Remark:
        queue_id: int
        item_id: int
        words: list[str]
        details: dict

    maestro = project(settings='sensitive = ["iban"]')
    item = maestro.add("work", {"iban": IBAN}, reference="A")
    remarks = {"page": [Remark(item.queue_id, item.id, [f"to {IBAN}"], {"iban": "x"})]}
    assert shown(maestro, remarks) == {"page": [Remark(item.queue_id, item.id, ["to •••"], {"iban": "•••"})]}
    with pytest.raises(NotFound):
        shown(maestro, remarks, replace(MASKED, queue_ids=frozenset()))


@sqlite_only
def test_an_events_own_data_is_hidden_but_not_our_words_or_numbers(project):
    maestro = project(settings='sensitive = ["iban"]')
    item = maestro.add("work", {"iban": ["step", 2]}, reference="A")
    message = Sentence("The step returned after {seconds} seconds: {said}", seconds=2, said={"iban": OTHER})
    with maestro.workspace.database.write() as tx:
        history.record(tx, history.LATE_RESULT, message, queue_id=item.queue_id, item_id=item.id, data={"iban": OTHER})
    late = shown(maestro, maestro.history(item))[-1]
    assert (late.message, late.data) == ('The step returned after 2 seconds: {"iban":"•••"}', {"iban": "•••"})


@sqlite_only
@pytest.mark.parametrize(
    ("edit", "stored"),
    [
        ("Please move from ••• to ••• (PIN ••• now).", f"Please move from {IBAN} to {OTHER} (PIN 42 now)."),
        ("Move to ••• (PIN unknown), from ••• to be sure", f"Move to {OTHER} (PIN unknown), from {IBAN} to be sure"),
        ("Never mind.", "Never mind."),
        ("Use ••• instead", None),
        ("PIN •••x", None),
    ],
)
def test_editing_a_comment_keeps_the_values_that_it_quotes(project, edit, stored):
    maestro = project(settings='sensitive = ["iban"]')
    item = maestro.add("work", {"iban": [IBAN, OTHER, 42]}, reference="A")
    operator = Caller.local(maestro.workspace, Role.OPERATOR)
    comment = PostComment(item_id=item.id, text=f"Move from {IBAN} to {OTHER} (PIN 42 now).").run(operator)
    editing = EditComment(comment_id=comment.id, text=edit)
    if stored is None:
        with pytest.raises(Invalid, match="not clear which hidden value"):
            editing.run(operator)
    else:
        assert editing.run(operator).text == edit
        assert GetComment(comment_id=comment.id).run(Caller.local(maestro.workspace)).text == stored


@pytest.mark.parametrize("late", [[IBAN], [IBAN, IBAN], [IBAN, OTHER], []])
def test_a_late_result_that_is_copied_masked_resolves_with_its_real_values_or_not_at_all(project, late):
    maestro = project(performer("pay > confirm"), 'sensitive = ["iban"]', handlers=declared(pay="timeout=0.05"))
    maestro.replace("pay", lambda task: until_cancelled(task) and None)
    confirmed = maestro.replace("confirm")
    item = perform(maestro)
    with maestro.workspace.database.write() as tx:
        for iban in late:
            data = {"voucher": {"iban": iban}}
            history.record(tx, history.LATE_RESULT, "late", queue_id=item.queue_id, item_id=item.id, data=data)
    do = {"action": "resolve", "done": True, "result": {"voucher": {"iban": "•••"}}}
    resolve, operator = ActOnItem(item_id=item.id, do=do), Caller.local(maestro.workspace, Role.OPERATOR)
    if len(set(late)) == 1:
        resolve.run(operator)
        maestro.drain()
        assert confirmed[0].vars["voucher"] == {"iban": IBAN}
    else:
        with pytest.raises(Invalid, match="not clear which hidden value"):
            resolve.run(operator)
        assert maestro.item(item).in_doubt == "pay"


@sqlite_only
def test_a_masked_input_is_refused_as_an_answer(project):
    review = d.typed("Actions.HITL", inputs={"HitlTaskArguments": {"to": "=vars.queueItem.iban"}})
    maestro = project(performer("review", d.node("userTask", "review", review)), 'sensitive = ["iban"]')
    maestro.add("work", {"iban": IBAN}, reference="A")
    maestro.drain()
    operator = Caller.local(maestro.workspace, Role.OPERATOR)
    [task] = ListTasks().run(operator).tasks
    with pytest.raises(Invalid, match="stands for a hidden value"):
        CompleteTask(task_id=task.id, answers=task.inputs).run(operator)
    CompleteTask(task_id=task.id, answers={"to": OTHER}).run(operator)
    assert maestro.tasks() == []


def test_what_the_first_format_stored_as_prose_is_shown_and_masked(database_url):
    load(FORMATS / "0001", database_url)
    with Maestro(FORMATS / "0001", database_url) as maestro:
        stored = {item.reference: item for item in maestro.items("work")}
        waiting = next(item for item in stored.values() if "of the queue 'outside'" in (item.waiting_for or ""))
        item, events = shown(maestro, (waiting, maestro.history(waiting)), limited_to(waiting))
        assert item.waiting_for.endswith("of the queue '•••'")
        assert f"Waiting for {item.waiting_for}." in [event.message for event in events]
        with maestro.workspace.database.write() as tx:
            tx.execute(update(queues).filter_by(name="work").values(policy={"sensitive": ["text"]}))
            assert Viewer(tx, MASKED).hidden_names([get_queue(tx, "outside").id]) == {"text"}
        assert shown(maestro, maestro.history(waiting))[0].message == "Added."
        assert "ação" not in repr(shown(maestro, [(each, maestro.history(each)) for each in stored.values()]))
