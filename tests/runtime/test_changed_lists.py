"""A loop whose list changes between deliveries pays each line once, or asks a person."""

import time
from itertools import zip_longest

import pytest

from maestro_queues import TechnicalError, defer, failure
from maestro_queues.access.principal import UNRESTRICTED
from maestro_queues.api.app import create_app
from maestro_queues.console.wording import in_console_words
from maestro_queues.operations.actions import Retry
from maestro_queues.operations.bulk import act_on_matches
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.operations.sample_first import start_sample_retry
from maestro_queues.queues.intervene import ChoiceNeeded
from tests.api.server import ok, serving
from tests.engine import diagrams as d
from tests.engine import elements as e
from tests.python import diagrams as py
from tests.runtime.projects import Signal, kinds, perform, sqlite_only
from tests.runtime.test_effects import NOW, declared, in_turn, performer, recorded

IN_TURN = d.each("=vars.queueItem.lines", sequential=True)
PAY = d.node("serviceTask", "pay", IN_TURN)
ONCE, IDEMPOTENT = "once=True", "idempotent=True"
each_way = pytest.mark.parametrize(("kind", "words"), [("sqlite", ONCE), ("sqlite", IDEMPOTENT), ("postgresql", ONCE)])


class Invoice:
    """One item whose lines are letters, and a bank that drops a key that it has seen."""

    def __init__(self, maestro, lines, accepts=1, *, reference="A", drain=True):
        """The bank goes down after `accepts` payments, until the next retry."""
        self.maestro, self.payments, self.accepts = maestro, {}, accepts
        maestro.replace("pay", self.pay)
        self.item = maestro.add("work", {"lines": list(lines)}, reference=reference)
        if drain:
            self._drain()

    def pay(self, task):
        if task.idempotency_key not in self.payments and len(self.payments) >= self.accepts:
            raise TechnicalError("The bank is down")
        self.payments.setdefault(task.idempotency_key, task.iterator["item"])

    def retry(self, *asked, **named):
        self.ask_for_retry(*asked, **named)
        return self._drain()

    def ask_for_retry(self, lines=None, choice=None, accepts=99):
        self.accepts = accepts
        correction = {} if lines is None else {"set": {"lines": list(lines)}}
        self.maestro.act(self.item, "retry", finished_steps=choice, **correction)

    def _drain(self):
        self.maestro.drain()
        self.item = self.maestro.item(self.item)
        return self.outcome

    @property
    def outcome(self):
        """How it stands, and the lines that have been paid."""
        asks = self.item.failure is not None and "has changed, and some of its work is done" in self.item.failure.reason
        return "asks" if asks else self.item.status, "".join(map(str, self.payments.values()))


class Invoices:
    """Many cases in one queue, since a drain costs more than an item. Each bank goes down after one payment."""

    def __init__(self, maestro, lists):
        self.maestro = maestro
        self.bills = [Invoice(maestro, lines, reference=str(number), drain=False) for number, lines in enumerate(lists)]
        maestro.replace("pay", lambda task: self.bills[int(task.item.reference)].pay(task))
        self._drain()

    def retry(self, lists=None, choices=None):
        for bill, lines, choice in zip_longest(self.bills, lists or (), choices or ()):
            bill.ask_for_retry(lines, choice)
        return self._drain()

    def _drain(self):
        self.maestro.drain()
        for bill in self.bills:
            bill.item = self.maestro.item(bill.item)
        return [bill.outcome for bill in self.bills]


def invoice(project, lines, words=ONCE, accepts=1, **settings):
    return Invoice(project(performer("pay", PAY), handlers=declared(pay=words), **settings), lines, accepts)


@each_way
def test_the_ordinary_changes_need_nobody(project, words):
    maestro = project(performer("pay", PAY), handlers=declared(pay=words))
    before, after, paid = zip(
        ("abc", "abc", "abc"),
        ("abc", "bc", "abc"),
        ("abc", "cba", "acb"),
        ("abc", "aBc", "aBc"),
        ("abc", "dabc", "adbc"),
        ("abc", "ac", "ac"),
        ("aab", "baa", "aba"),
        ("ab", "aab", "aab"),
        ("abb", "ab", "ab"),
        strict=True,
    )
    assert Invoices(maestro, before).retry(after) == [("successful", each) for each in paid]
    assert recorded(maestro) == 0


@each_way
def test_a_change_with_two_meanings_pays_nothing_until_a_person_has_chosen(project, words):
    maestro = project(performer("pay", PAY), handlers=declared(pay=words))
    before, after, asked, resumed, repeated = zip(
        ("ab", "Ab", "element 1 (of 2)", "ab", "aAb"),
        ("ab", "AB", "element 1 (of 2)", "aB", "aAB"),
        ("abc", "cbA", "element 3 (of 3)", "acb", "acbA"),
        ("ab", "B", "element 1 (of 1)", "a", "aB"),
        ("aa", "a", "element 1 (of 1)", "a", "aa"),
        ("aaab", "baa", "element 2 (of 3)", "aba", "abaa"),
        ("aa", "Aa", "element 1 (of 2)", "aa", "aAa"),
        strict=True,
    )
    twice = Invoices(maestro, before * 2)
    assert set(twice.retry(after * 2)) == {("asks", "a")}
    for bill, words in zip(twice.bills, asked * 2, strict=True):
        assert words in bill.item.failure.reason
    choices = ["resume"] * len(before) + ["repeat"] * len(before)
    assert twice.retry(choices=choices) == [("successful", paid) for paid in resumed + repeated]


@sqlite_only
def test_the_question_is_not_answered_by_a_retry_that_did_not_see_it(project):
    bill = invoice(project, "ab")
    assert bill.retry("Ab", "repeat") == ("asks", "a")
    with pytest.raises(ChoiceNeeded, match=r"list of 'pay'.*--resume.*--repeat") as refusal:
        bill.retry()
    assert "--re" not in in_console_words(f"{refusal.value} {bill.item.failure.reason}")
    maestro, workspace, retry = bill.maestro, bill.maestro.workspace, Retry(finished_steps="repeat")
    report = act_on_matches(workspace.database, ItemFilter(), retry, reader=UNRESTRICTED)
    assert report.done == 0 and "by itself" in report.items[0].error
    everything = (workspace.database, workspace.queue("work"), ItemFilter())
    start_sample_retry(*everything, sample=1, finished_steps="repeat", reader=UNRESTRICTED)
    maestro.drain()
    assert maestro.item(bill.item).id == bill.item.id
    assert act_on_matches(workspace.database, ItemFilter(id=(bill.item.id,)), retry, reader=UNRESTRICTED).done == 1
    assert "repeat_chosen" in kinds(maestro, bill.item)


@sqlite_only
def test_nor_by_one_that_names_several_items_in_orchestrator_s_way(project):
    bill = invoice(project, "ab")
    bill.retry("Ab")
    other = perform(bill.maestro, {"lines": "no list"}, reference="B")
    with serving(bill.maestro.workspace, create_app(bill.maestro.workspace)) as site:

        def refused(*items):
            chosen = {"queueItems": [{"Id": each.id} for each in items], "status": "Retried", "FinishedSteps": "repeat"}
            return ok(site.client(prefix="/odata").post("/QueueItems/UiPathODataSvc.SetItemReviewStatus", json=chosen))[
                "FailedItems"
            ]

        assert refused(bill.item, other) == [bill.item.id]
        assert refused(bill.item) == []


@sqlite_only
def test_calling_a_line_new_repeats_no_other_finished_step(project):
    bill = invoice(project, "abc", "", accepts=2)
    calls = bill.maestro.replace("pay", bill.pay)
    assert bill.retry("Abc", "resume") == ("asks", "ab")
    assert bill.retry(choice="repeat") == ("successful", "abAc")
    assert [call.iterator["item"] for call in calls] == ["A", "c"]


@sqlite_only
@pytest.mark.parametrize("words", [ONCE, IDEMPOTENT])
def test_a_choice_holds_through_later_attempts_and_only_for_what_was_asked(project, words):
    bill = invoice(project, "abcd", words)
    bill.retry("Abcd")
    assert bill.retry(choice="resume", accepts=2) == ("failed", "ab")
    assert bill.retry("AbCd", accepts=3) == ("failed", "abC")
    assert bill.retry("Abcd") == ("asks", "abC")
    assert bill.retry("ABCd", "repeat") == ("asks", "abC")
    assert bill.retry("abCd", "resume") == ("successful", "abCd")


@sqlite_only
def test_equal_lines_that_leave_one_at_a_time_are_each_paid(project):
    bill = invoice(project, "aaa")
    assert bill.retry("aa") == ("asks", "a")
    assert bill.retry(choice="repeat", accepts=1) == ("failed", "a")
    assert bill.retry(accepts=2) == ("failed", "aa")
    assert bill.retry("a") == ("asks", "aa")
    assert bill.retry(choice="repeat") == ("successful", "aaa")


@pytest.mark.parametrize("setback", [defer(NOW), failure("Down", technical=True)])
def test_a_list_that_is_read_again_is_not_retried_automatically(project, setback):
    diagram = performer("read > pay > confirm", d.node("serviceTask", "pay", d.each("=vars.lines")))
    maestro = project(diagram, 'max_retries = 5\nretry_delay = "0s"', handlers=declared(read=IDEMPOTENT, pay=ONCE))
    maestro.replace("read", in_turn({"lines": ["a"]}, {"lines": ["a "]}))
    maestro.replace("confirm", in_turn(setback))
    bill = Invoice(maestro, "", accepts=9)
    assert (bill.outcome, len(maestro.instances_of(bill.item))) == (("asks", "a"), 2)


@sqlite_only
@pytest.mark.parametrize(
    ("words", "body", "outcome"),
    [
        (IDEMPOTENT, "None", ("successful", "aB")),
        (f"{IDEMPOTENT}, isolated=True", "None", ("successful", "aB")),
        (IDEMPOTENT, "{'key': task.idempotency_key}", ("asks", "a")),
        (f"{IDEMPOTENT}, isolated=True", "{'key': task.idempotency_key}", ("asks", "a")),
        (ONCE, "None", ("asks", "a")),
    ],
)
def test_correcting_the_failed_line_asks_only_if_an_earlier_step_acted_for_it(project, words, body, outcome):
    line = d.subprocess("line", IN_TURN, "start_line > check > pay")
    handlers = f"{declared(pay=ONCE)}\n@handler('check', {words})\ndef check(task):\n    return {body}"
    bill = Invoice(project(performer("line", line), handlers=handlers), "b", accepts=0)
    bill.payments["earlier"] = "a"
    assert bill.retry("B") == outcome


@sqlite_only
@pytest.mark.parametrize("how", ["unknown", "abandoned"])
def test_an_idempotent_step_that_was_cut_off_may_have_used_its_key(project, how):
    maestro = project(performer("pay", PAY), handlers=declared(pay=IDEMPOTENT))
    item = maestro.add("work", {"lines": ["a"]}, reference="A")

    def pay(task):
        if how == "unknown":
            raise TechnicalError("No answer", code="OutcomeUnknown")
        maestro.act(item, "abandon")

    calls = maestro.replace("pay", pay)
    maestro.drain()
    maestro.act(item, "retry", set={"lines": ["A"]})
    maestro.drain()
    assert "has changed" in maestro.item(item).failure.reason and len(calls) == 1


@sqlite_only
def test_resolving_a_doubt_does_not_answer_the_question(project):
    once_corrected = d.flow("fork", "ship", '=vars.queueItem.lines[0] == "A"')
    diagram = performer("fork > read > pay", PAY, d.gateway("inclusive", "fork"), once_corrected, "ship > end_ship")
    maestro = project(diagram, "concurrency = 2", handlers=declared(read=IDEMPOTENT, pay=ONCE, ship=ONCE))
    shipping = Signal()

    def ship(task):
        shipping.set()
        while not task.cancelled:
            time.sleep(0.01)

    maestro.replace("ship", ship)
    maestro.replace("read", lambda task: shipping.must_come() if task.item.attempt == 2 else None)
    bill = Invoice(maestro, "ab")
    assert bill.retry("Ab") == ("asks", "a") and bill.item.in_doubt == "ship"
    maestro.act(bill.item, "resolve", done=True)
    maestro.drain()
    bill.item = maestro.item(bill.item)
    assert bill.outcome == ("asks", "a")


@sqlite_only
def test_a_list_that_changes_between_drawn_tries_is_checked_too(project):
    loop = d.node("serviceTask", "pay", d.each("=vars.lines", sequential=True))
    diagram = performer("read > pay", loop, d.boundary("down", "pay", d.error()), "down > read")
    maestro = project(diagram, handlers=declared(read=IDEMPOTENT, pay=ONCE))
    maestro.replace("read", in_turn(*({"lines": list(each)} for each in ("ab", "Ab", "Ab"))))
    bill = Invoice(maestro, "")
    assert bill.outcome == ("asks", "a")
    assert bill.retry(choice="resume") == ("successful", "ab")


@sqlite_only
def test_a_counted_loop_that_shrinks_does_not_take_the_open_rounds_for_the_finished(project):
    loop = d.node("serviceTask", "pay", d.each(count="=vars.queueItem.lines[0]", sequential=True))
    bill = Invoice(project(performer("pay", loop), handlers=declared(pay=ONCE)), [3])
    assert bill.retry([2]) == ("asks", "0")
    assert bill.retry(choice="repeat") == ("successful", "001")


@sqlite_only
def test_an_inner_list_is_matched_once_its_outer_element_is(project):
    inner = d.node("serviceTask", "pay", d.each("=iterator.item", sequential=True))
    diagram = performer("order", d.subprocess("order", IN_TURN, "start_order > pay", inner))
    bill = Invoice(project(diagram, handlers=declared(pay=ONCE)), [["a", "b"], ["c"]])
    assert bill.retry([["A", "B"], ["c"]]) == ("asks", "a") and "'order'" in bill.item.failure.reason
    assert bill.retry(choice="resume") == ("asks", "a") and "'pay'" in bill.item.failure.reason
    assert bill.retry(choice="resume") == ("successful", "aBc")


@pytest.mark.parametrize("words", [ONCE, IDEMPOTENT])
@pytest.mark.parametrize(("undone", "outcome"), [(False, ("asks", "a")), (True, ("successful", "aAb"))])
def test_a_line_that_can_be_undone_is_in_question_until_it_is(project, words, undone, outcome):
    undo = (d.boundary("down", "pay", d.error()), "down > undo > set_failed", e.throw("undo", e.compensate()))
    parts = ("start > pay > set_successful", PAY, *e.undone_by("pay", "refund"), *undo * undone)
    bill = Invoice(project(e.process(*parts), handlers=declared(pay=words, refund="")), "ab")
    assert bill.retry("Ab") == outcome


def test_a_choice_outlasts_a_wait_and_a_move_to_another_version(project):
    def version(loop):
        line = d.subprocess(loop, IN_TURN, "start_line > pay")
        return project(performer(f"ask > {loop}", d.node("userTask", "ask"), line), handlers=declared(pay=IDEMPOTENT))

    def approve():
        bill.maestro.complete(bill.item)
        bill.maestro.drain()
        bill.item = bill.maestro.item(bill.item)
        return bill.outcome

    bill = Invoice(version("line"), "ab")
    approve()
    bill.retry("Ab")
    assert approve() == ("asks", "a")
    bill.retry(choice="resume")
    bill.maestro = version("row")
    bill.maestro.replace("pay", bill.pay)
    assert bill.maestro.migrate("work", {"line": "row"}).moved == 1
    assert approve() == ("successful", "ab")


@sqlite_only
def test_a_python_diagrams_loop_is_checked_too(project):
    loop = d.node("serviceTask", "pay", py.each("lines", "line", sequential=True))
    diagram = py.process("start > read > pay > set_successful", py.script("read", "lines = queueItem['lines']"), loop)
    bill = Invoice(project(diagram, 'language = "python"', handlers=declared(pay=ONCE)), "ab")
    assert bill.retry("Ab") == ("asks", "a")
    assert bill.retry(choice="resume") == ("successful", "ab")


@sqlite_only
def test_a_list_that_was_put_back_leaves_no_choice_behind(project):
    bill = invoice(project, "ab")
    assert bill.retry("B") == ("asks", "a")
    assert bill.retry("ab", "resume", accepts=1) == ("failed", "a")
    assert bill.retry("B") == ("asks", "a")


@sqlite_only
def test_an_idempotent_step_that_failed_over_a_file_may_have_used_its_key(project):
    maestro = project(performer("pay", PAY), handlers=declared(pay=IDEMPOTENT))
    calls = maestro.replace("pay", lambda task: task.attach(f"{task.idempotency_key}:receipt", b"paid"))
    item = maestro.act(perform(maestro, {"lines": ["a"]}), "retry", set={"lines": ["A"]})
    maestro.drain()
    assert "has changed" in maestro.item(item).failure.reason and len(calls) == 1


@sqlite_only
def test_a_renamed_loop_that_has_stopped_its_item_can_still_be_mapped(project):
    bill = invoice(project, "ab")
    renamed = performer("remit", d.node("serviceTask", "remit", IN_TURN))
    bill.maestro = project(renamed, handlers=declared(remit=ONCE))
    bill.maestro.replace("remit", bill.pay)
    assert bill.retry("Ab") == ("failed", "a") and "--map" in bill.item.failure.reason
    assert bill.maestro.migrate("work", {"pay": "remit"}).renamed == 1
    assert bill.retry() == ("asks", "a")
    assert bill.retry(choice="resume") == ("successful", "ab")
