"""What a handler is given, and what becomes of whatever it does."""

import asyncio
import os
import threading
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pytest

from maestro_queues import BusinessError, defer, failure, success
from maestro_queues.runtime.deployment import CannotDeploy
from tests.engine import diagrams as d
from tests.runtime.projects import PATIENCE, Signal, net, perform, sqlite_only

RETRIES = 'max_retries = 2\nretry_delay = "0s"'


@dataclass
class Receipt:
    day: date
    total: Decimal


def circular():
    result = {}
    result["self"] = result
    return result


def test_dates_decimals_and_dataclasses_are_stored(project):
    maestro = project()
    maestro.replace("per_item_action", returns=success(Receipt(date(2026, 7, 10), Decimal("10.10"))))
    assert perform(maestro).output == {"day": "2026-07-10", "total": "10.10"}


@pytest.mark.parametrize(
    ("value", "reason"),
    [({1}, "type set"), (float("nan"), "nan"), ("a\x00", "NUL"), (circular(), "levels deep")],
    ids=["set", "NaN", "NUL", "cycle"],
)
def test_result_that_json_cannot_hold_fails_its_own_item_only(project, value, reason):
    maestro = project(settings="concurrency = 2")
    maestro.replace("per_item_action", lambda task: success(value if task.item.reference == "A" else 1))
    bad = maestro.add("work", reference="A")
    assert perform(maestro, reference="B").status == "successful"
    assert reason in maestro.item(bad).failure.reason


@sqlite_only
@pytest.mark.parametrize("result", [success({1}), "done", success("x" * 300_000)], ids=["set", "text", "too large"])
@pytest.mark.parametrize("drawn", [[], [net()]], ids=["uncaught", "caught"])
def test_work_whose_result_is_unusable_is_not_done_again(project, drawn, result):
    step = d.node("serviceTask", "per_item_action", d.retry(2, "PT0S", retryAllErrors=True))
    maestro = project(d.performer(step, *drawn), RETRIES)
    calls = maestro.replace("per_item_action", returns=result)
    assert (perform(maestro).status, len(calls)) == ("failed", 1)


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


class Blocked(BusinessError):
    def __init__(self, customer):
        Exception.__init__(self, f"{customer} is blocked")


@pytest.mark.parametrize(
    ("error", "code", "reason"),
    [
        (SystemExit(1), "SystemExit", "SystemExit: 1"),
        (Unprintable(), "Unprintable", "Unprintable"),
        (ValueError("a\x00\ud800"), "ValueError", "ValueError: a\ufffd\ufffd"),
        (Blocked("Ana"), "Blocked", "Ana is blocked"),
        (BusinessError("No", code="Limit"), "Limit", "No"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isalpha() else "",
)
def test_whatever_is_raised_fails_the_item_with_a_code(project, error, code, reason):
    maestro = project()
    maestro.replace("per_item_action", raises=error)
    item = perform(maestro)
    assert (maestro.instance(item).fault["code"], item.failure.reason) == (code, reason)


@sqlite_only
def test_task_holds_its_own_copies(project):
    step = d.job(
        "post",
        d.each("=vars.queueItem.lines", sequential=True),
        context={"name": "Robot"},
        inputs={"JobArguments": {"line": "=iterator.item"}},
    )
    maestro, seen = project(d.process("start > post > set_successful", step)), []

    def meddle(task):
        seen.append((task.type, task.settings, dict(task.inputs), task.iterator["loopCounter"], task.item.attempt))
        assert task.vars["queueItem"] == task.item.specific_data == {"lines": [5, 6]}
        task.vars["queueItem"]["lines"].clear()
        task.item.specific_data["lines"].clear()

    maestro.replace("post", meddle)
    assert perform(maestro, {"lines": [5, 6]}).specific_data == {"lines": [5, 6]}
    assert [each[:3] for each in seen] == [("Orchestrator.StartJob", {"name": "Robot"}, {"line": n}) for n in (5, 6)]
    assert seen[1][3] - seen[0][3] == 1


@sqlite_only
def test_idempotency_key_names_one_step_of_one_item_through_retries_and_postponements(project):
    diagram = d.performer("start > first", d.node("serviceTask", "first", d.each(count=2, sequential=True)))
    maestro = project(diagram, RETRIES, handlers='first = handler("first", idempotent=True)(lambda task: None)')
    looped = maestro.replace("first")

    def eventually(task):
        if task.item.attempt == 1:
            return failure("Down", technical=True) if task.item.postponements else defer("2001-01-01")
        return success()

    calls = maestro.replace("per_item_action", eventually)
    assert [perform(maestro, reference=reference).status for reference in "AB"] == ["successful"] * 2
    assert (len(calls), len({call.idempotency_key for call in calls[:3]})) == (6, 1)
    assert len({call.idempotency_key for call in calls + looped}) == 2 * 3


@sqlite_only
def test_async_handlers_run_together_on_one_loop(project):
    maestro, loops, together = project(settings="concurrency = 3"), set(), asyncio.Barrier(3)

    async def meet(task):
        loops.add(asyncio.get_running_loop())
        await asyncio.wait_for(together.wait(), PATIENCE)
        if task.item.reference == "B":
            raise SystemExit
        return success()

    maestro.replace("per_item_action", meet)
    for reference in "ABC":
        maestro.add("work", reference=reference)
    maestro.drain()
    assert ([each.status for each in maestro.items("work")], len(loops)) == (["successful", "failed", "successful"], 1)


@sqlite_only
def test_steps_that_run_one_at_a_time_share_a_thread(project):
    maestro, threads = project(), set()
    maestro.replace("per_item_action", lambda task: threads.add(threading.get_ident()))
    for number in range(20):
        maestro.add("work", reference=str(number))
    assert (maestro.drain(), len(threads)) == (20, 1)


@sqlite_only
@pytest.mark.parametrize(
    ("code", "added"),
    [
        ("def fetch(task): return ROWS", 2),
        ("def fetch(task): return {'sourceItems': ROWS}", 2),
        ("def fetch(task): yield from ROWS", 2),
        ("async def fetch(task): return iter(ROWS)", 2),
        ("async def fetch(task):\n for row in ROWS: yield row", 2),
        ("def fetch(task):\n yield ROWS[0]\n raise OSError('Page 2 is down')", 0),
    ],
)
def test_source_may_be_returned_or_yielded_and_a_broken_one_adds_nothing(project, code, added):
    handlers = f"ROWS = [{{'reference': 'A'}}, {{'reference': 'B'}}]\n@handler('fetch_source')\n{code}"
    dispatch = project(dispatcher=d.process("start > fetch_source > bulk_add"), handlers=handlers).dispatch("load")
    assert (dispatch.added, dispatch.error is None) == (added, added == 2)


@pytest.mark.parametrize("form", ["def", "async def", "isolated"])
def test_logs_and_progress_reach_their_own_item(project, form):
    code = f"""
        import logging, ledger

        @handler("per_item_action", isolated={form == "isolated"})
        {form.replace("isolated", "def")} post(task):
            task.progress("1/2")
            task.log("own " + task.item.reference, "SUCCESS")
            logging.getLogger(__name__).info("module %s", task.item.reference)
            logging.getLogger(__name__).debug("not kept")
            logging.getLogger("some.library").info("not kept")
            logging.getLogger("some.library").warning("library")
            ledger.log.info("sibling")
            logging.info("root")
            logging.debug("not kept")
    """
    sibling = {"ledger.py": "import logging\nlog = logging.getLogger(__name__)"}
    maestro = project(settings="concurrency = 2", handlers=code, files=sibling)
    items = [maestro.add("work", reference=reference) for reference in "AB"]
    maestro.drain()
    for item in items:
        assert maestro.item(item).progress == "1/2"
        assert [(line.level, line.message) for line in maestro.logs(item)] == [
            ("SUCCESS", f"own {item.reference}"),
            ("INFO", f"module {item.reference}"),
            ("WARNING", "library"),
            ("INFO", "sibling"),
            ("INFO", "root"),
        ]


@sqlite_only
def test_flood_of_log_lines_is_cut_off(project, monkeypatch):
    monkeypatch.setattr("maestro_queues.worker.execution._NOTES_PER_STEP", 10)
    maestro = project()
    maestro.replace("per_item_action", lambda task: success([task.log("x") for _ in range(50)]))
    lines = maestro.logs(perform(maestro))
    assert (len(lines), lines[-1].level) == (10, "WARNING")


@sqlite_only
@pytest.mark.parametrize("form", ["thread", "coroutine", "generator"])
def test_time_out_fails_the_step_and_tells_the_handler(project, form):
    maestro = project(handlers='post = handler("per_item_action", timeout=0.5)(lambda task: None)')
    released, stopped = Signal(), Signal()

    def thread(task):
        released.must_come()
        if task.cancelled:
            stopped.set()

    async def coroutine(task):
        try:
            await asyncio.sleep(PATIENCE)
        except asyncio.CancelledError:
            stopped.set()
            raise

    def generator(task):
        try:
            released.must_come()
            while True:
                yield 1
        finally:
            stopped.set()

    maestro.replace("per_item_action", locals()[form])
    item = perform(maestro)
    released.set()
    assert (item.failure.type, maestro.instance(item).fault["code"]) == ("technical", "Timeout")
    stopped.must_come()


@sqlite_only
def test_isolated_handler_answers_raises_or_crashes_alone(project):
    code = """
        import os

        @handler("per_item_action", isolated=True)
        def post(task):
            print("noise on standard output")
            if task.item.reference == "crash":
                os._exit(9)
            if task.item.reference == "rule":
                raise BusinessError("Blocked")
            return success([os.getpid(), task.item.specific_data])
    """
    maestro = project(settings="concurrency = 3", handlers=code)
    for reference in ("crash", "rule", "good"):
        maestro.add("work", {"name": "Zoë"}, reference=reference)
    maestro.drain()
    crash, rule, good = maestro.items("work")
    assert (crash.failure.type, "code 9" in crash.failure.reason) == ("technical", True)
    assert (rule.failure.type, rule.failure.reason) == ("business", "Blocked")
    assert (good.output[0] != os.getpid(), good.output[1]) == (True, {"name": "Zoë"})


@sqlite_only
def test_step_without_a_handler_stops_the_worker_before_any_item(project):
    maestro = project(handlers='post = handler("per_item_acton")(lambda task: None)')
    item = maestro.add("work", reference="A")
    with pytest.raises(CannotDeploy, match=r"performer.bpmn:\d+: .*'per_item_acton'"):
        maestro.drain()
    assert maestro.item(item).status == "new"
