"""A round that is known by its number does not pass for paid when it is about another line."""

import pytest

from maestro_queues import TechnicalError, defer
from maestro_queues.access.principal import UNRESTRICTED
from maestro_queues.console.wording import in_console_words
from maestro_queues.operations.actions import Retry
from maestro_queues.operations.bulk import act_on_matches
from maestro_queues.operations.filters import ItemFilter
from maestro_queues.queues.intervene import ChoiceNeeded
from tests.engine import diagrams as d
from tests.python import diagrams as py
from tests.runtime.projects import perform, sqlite_only
from tests.runtime.test_effects import NOW, declared, in_turn, performer, recorded

MORE = "=vars.done < vars.queueItem.lines.length"
BEGIN = d.assign("begin", done="=0")
LINE = "=vars.queueItem.lines[vars.done]"
NEXT = d.assign("next", done="=vars.done + 1")
AGAIN = (d.gateway("exclusive", "more", default="confirm"), d.flow("more", "pick", MORE))
ROUND = ("start_each > pick > pay > next", d.assign("pick", line=LINE), NEXT)
SHAPES = {
    "standard": performer("begin > each > confirm", BEGIN, d.subprocess("each", d.repeat(MORE), *ROUND)),
    "counted": performer(
        "begin > each > confirm", BEGIN, d.subprocess("each", d.each(count="=3", sequential=True), *ROUND)
    ),
    "cycle": performer("begin > pick > pay > next > more > confirm", BEGIN, *ROUND[1:], *AGAIN),
}
HANDLERS = declared(pay="once=True", confirm="idempotent=True")


class Invoice:
    """The lines a and b are paid, and the bank refuses c until the first retry."""

    def __init__(self, maestro):
        self.maestro, self.paid, self.refused = maestro, "", "c"
        maestro.replace("pay", self.pay)
        self.item = perform(maestro, {"lines": list("abc"), "note": ""})
        self.refused = None

    def pay(self, task):
        if task.vars["line"] == self.refused:
            raise TechnicalError("The bank is down")
        self.paid += task.vars["line"]

    def retry(self, choice=None, **fields):
        self.maestro.act(self.item, "retry", finished_steps=choice, set=fields)
        self.maestro.drain()
        self.item = self.maestro.item(self.item)
        return self.item.status, self.paid


@sqlite_only
@pytest.mark.parametrize("shape", SHAPES)
def test_rounds_that_are_given_other_lines_wait_for_a_person(project, shape):
    bill = Invoice(project(SHAPES[shape], handlers=HANDLERS))
    assert bill.retry(lines=list("cde")) == ("failed", "ab") and "other data" in bill.item.failure.reason
    assert "--re" not in in_console_words(bill.item.failure.reason)
    with pytest.raises(ChoiceNeeded):
        bill.retry()
    report = act_on_matches(
        bill.maestro.workspace.database, ItemFilter(), Retry(finished_steps="resume"), reader=UNRESTRICTED
    )
    assert report.done == 0 and "by itself" in report.items[0].error
    assert bill.retry("repeat") == ("successful", "abcde")
    assert recorded(bill.maestro) == 0


def test_a_choice_answers_for_every_round_but_only_once_it_was_asked(project):
    maestro = project(SHAPES["cycle"], handlers=HANDLERS)
    maestro.replace("confirm", in_turn(TechnicalError("Down"), TechnicalError("Down")))
    bill = Invoice(maestro)
    assert bill.retry("resume", lines=list("ABc")) == ("failed", "ab")
    assert bill.retry("resume") == ("failed", "abc") and "Down" in bill.item.failure.reason
    assert bill.retry() == ("failed", "abc") and "Down" in bill.item.failure.reason
    assert bill.retry(lines=list("d")) == ("failed", "abc") and "other data" in bill.item.failure.reason


@sqlite_only
def test_a_line_that_was_resolved_as_paid_and_then_left_the_list_is_not_taken_for_the_next(project):
    maestro = project(SHAPES["cycle"], handlers=HANDLERS)

    def pay(task):
        raise TechnicalError(task.vars["line"], code="OutcomeUnknown")

    maestro.replace("pay", pay)
    item = maestro.act(perform(maestro, {"lines": ["a", "b"]}), "resolve", done=True, no_retry=True)
    maestro.act(item, "retry", set={"lines": ["b"]}, finished_steps="resume")
    maestro.drain()
    assert "other data" in maestro.item(item).failure.reason


@sqlite_only
def test_correcting_what_no_finished_round_was_given_needs_nobody(project):
    bill = Invoice(project(SHAPES["cycle"], handlers=HANDLERS))
    assert bill.retry(lines=list("abCd"), note="Corrected") == ("successful", "abCd")


@sqlite_only
@pytest.mark.parametrize("source", ["payload", "inputs"])
def test_a_line_is_seen_in_the_payload_and_in_a_step_s_inputs(project, source):
    typed = [d.job("pay", inputs={"amount": LINE})] * (source == "inputs")
    maestro = project(
        performer("begin > pick > pay > next > more > confirm", BEGIN, *ROUND[1:], *AGAIN, *typed), handlers=HANDLERS
    )
    by_payload, by_inputs = lambda task: {"last": task.item.specific_data["lines"][0]}, lambda task: None
    maestro.replace("pay", by_payload if source == "payload" else by_inputs)
    maestro.replace("confirm", in_turn(TechnicalError("Down")))
    item = maestro.act(perform(maestro, {"lines": ["a"]}), "retry", set={"lines": ["b"]})
    maestro.drain()
    assert "other data" in maestro.item(item).failure.reason


@sqlite_only
def test_a_cycle_that_only_tries_again_is_one_piece_of_work(project):
    failed = (
        d.gateway("exclusive", "paid", default="confirm"),
        d.flow("paid", "next", '=vars.itemOutcome == "failure"'),
    )
    maestro = project(performer("begin > pay > paid > confirm", BEGIN, NEXT, "next > pay", *failed), handlers=HANDLERS)
    calls = maestro.replace("pay", lambda task: {"itemOutcome": "success" if task.vars["done"] else "failure"})
    maestro.replace("confirm", in_turn(defer(NOW)))
    assert (perform(maestro).status, len(calls)) == ("successful", 2)


@sqlite_only
@pytest.mark.parametrize(("lines", "status"), [("aB", "successful"), ("b", "failed")])
def test_a_python_script_s_rounds_are_compared_too(project, lines, status):
    read = py.script("read", "import datetime\nleft = queueItem['lines']\nday = datetime.date(2030, 1, 1)")
    pick = py.script("pick", "line = left[0]\nleft = left[1:]")
    pay = py.script("pay", "# effect: once\nprint(day, 1 / (line != 'b'))")
    each = d.subprocess("each", py.repeating("len(left) > 0"), "start_each > pick > pay", pick, pay)
    maestro = project(py.process("start > read > each > set_successful", read, each), 'language = "python"')
    item = perform(maestro, {"lines": ["a", "b"]})
    maestro.act(item, "retry", set={"lines": list(lines)}, finished_steps="resume")
    maestro.drain()
    item = maestro.item(item)
    assert item.status == status and (item.failure is None or "other data" in item.failure.reason)
