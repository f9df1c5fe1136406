"""Moving begun work to another version of its diagram, on the real runtime."""

import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import text

from maestro_queues.errors import Invalid
from maestro_queues.runtime import takeover
from maestro_queues.runtime.migration import applying
from maestro_queues.runtime.recovery import recover_instances
from maestro_queues.runtime.roster import lease_spans
from maestro_queues.runtime.versions import Versions
from maestro_queues.worker.worker import Worker
from tests.engine import diagrams as d
from tests.engine import elements as e
from tests.python import diagrams as p
from tests.runtime.projects import Signal, receive, sqlite_only
from tests.store.freeze import KINDS
from tests.store.test_formats import upgraded

ASK = d.node("userTask", "ask")
FORK = (d.gateway("parallel", "fork"), d.gateway("parallel", "join"))


def deadline(name="late", text="PT2H"):
    return d.boundary(name, "ask", d.timer(text)), f"{name} > set_failed_{len(name)} > end_{name}"


def test_renaming_a_step_then_upgrading_and_rolling_back_strands_nothing_and_repeats_nothing(site):
    first = ("start > reserve > ask > pay > outcome_gate", ASK, *deadline())
    second = [part if isinstance(part, d.Xml) else part.replace("reserve", "hold") for part in first]
    site.deploy(*first)
    waiting, also, put_off = site.begin("A"), site.begin("B"), site.begin("C", pay="defer")
    assert site.finish(put_off) == "new"
    tasks, waits = site.maestro.tasks(), site.maestro.instance(also).waits

    new = site.deploy(*second)
    assert site.harm() == [("repeated_step", 3), ("stranded", 2)]
    assert site.check().findings[1].cure.endswith("maestro-queues instances migrate work --map reserve=hold")
    refused = new.migrate("work")
    assert (refused.moved, refused.stayed, refused.suggested_map) == (0, 3, {"reserve": "hold"})
    assert new.migrate("work", {"reserve": "hold"}, dry_run=True).moved == 2 and site.harm()
    report = new.migrate("work", {"reserve": "hold"})
    assert (report.moved, report.renamed, report.stayed, report.proofs, site.harm()) == (2, 1, 0, 1, [])
    assert (new.tasks(), new.instance(also).waits) == (tasks, waits)
    assert new.migrate("work", {"reserve": "hold"}).groups == []
    assert site.finish(waiting) == "successful"
    later = site.begin("D")

    old = site.deploy(*first)
    assert site.harm() == [("repeated_step", 3), ("stranded", 2)]
    assert (old.migrate("work", {"hold": "reserve"}).moved, site.harm()) == (2, [])
    old.advance(hours=1, seconds=1)
    old.drain()
    assert [site.finish(item) for item in (also, put_off, later)] == ["successful"] * 3
    assert [site.steps(each) for each in "ABD"] == [["reserve", "pay"], ["reserve", "pay"], ["hold", "pay"]]
    assert site.steps("C") == ["reserve", "pay", "pay"]


@sqlite_only
def test_a_step_keeps_its_idempotency_key_through_renames_postponements_and_retries(site):
    def version(name):
        return site.deploy(f"start > {name} > tell > outcome_gate", idempotent=[name, "tell"])

    version("pay")
    put_off, failed = site.begin("A", tell="defer", times=2), site.begin("B", tell="fail")
    for old, new in (("pay", "remit"), ("remit", "transfer")):
        maestro = version(new)
        assert site.harm() == [("repeated_step", 2)]
        assert (maestro.migrate("work", {old: new}).renamed, site.harm()) == (2, [])
        maestro.advance(hours=2)
        maestro.drain()
    maestro.act(failed, "retry")
    assert (site.finish(put_off), site.finish(failed)) == ("successful", "successful")
    paid = {each: [entry for entry in site.ledger(each) if entry[0] != "tell"] for each in "AB"}
    assert [step for step, _ in paid["A"] + paid["B"]] == ["pay", "remit", "transfer", "pay", "transfer"]
    assert [len({key for _, key in entries}) for entries in paid.values()] == [1, 1]


def test_a_new_step_with_a_renamed_steps_old_id_has_a_key_of_its_own(site):
    def deploy(*steps):
        return site.deploy(f"start > {' > '.join(steps)} > tell > outcome_gate", idempotent=[*steps, "tell"])

    def deliver(maestro):
        maestro.advance(hours=2)
        maestro.drain()

    deploy("pay")
    item = site.begin(tell="defer", times=2)
    with pytest.raises(Invalid, match="If a new step has taken the id 'pay', give it another"):
        deploy("remit", "pay").migrate("work", {"pay": "remit"})
    deploy("remit").migrate("work", {"pay": "remit"})
    deliver(deploy("remit", "pay"))
    deploy("remit", "fee").migrate("work", {"pay": "fee"})
    deliver(deploy("remit", "fee", "pay"))
    assert site.maestro.item(item).status == "successful"
    steps, keys = zip(*(entry for entry in site.ledger() if entry[0] != "tell"), strict=True)
    assert steps == ("pay", "remit", "pay", "remit", "fee", "pay")
    assert [keys.index(key) for key in keys] == [0, 0, 2, 0, 2, 5]


def test_an_idempotent_step_that_was_renamed_without_a_move_does_not_run_under_a_new_key(site):
    site.deploy("start > pay > tell > outcome_gate", idempotent=["pay", "tell"])
    item = site.begin(tell="defer")
    maestro = site.deploy("start > remit > tell > outcome_gate", idempotent=["remit", "tell"])
    maestro.advance(hours=2)
    maestro.drain()
    assert "'pay' has finished" in maestro.item(item).failure.reason and site.steps() == ["pay", "tell"]


def test_boundary_events_come_and_go_and_other_timers_keep_their_time(site):
    flow = ("start > ask > outcome_gate", ASK)
    stop = (d.boundary("stop", "ask", d.message("Stop")), "stop > set_failed_1 > end_stop")
    site.deploy(*flow, *deadline(), *stop)
    item = site.begin()
    [task] = site.maestro.tasks()
    assert site.maestro.send("Stop").outcome == "delivered"

    new = site.deploy(*flow, *deadline(text="PT9H"), *deadline("sooner", "PT1H"))
    [group] = new.migrate("work").groups
    assert group.notes == ["It no longer waits for 'stop'.", "It waits for 'sooner' too, from the move on."]
    due = {wait.element: wait.due_at for wait in new.instance(item).waits}
    assert due.keys() == {"ask", "late", "sooner"} and due["late"] == task.expires_at
    assert new.tasks()[0].expires_at == due["sooner"] < new.now + timedelta(hours=1)

    # The message that was never read has been kept for the next wait.
    old = site.deploy(*flow, *stop)
    old.migrate("work")
    assert old.tasks()[0].expires_at is None
    old.drain()
    assert (old.item(item).status, old.path(item)[-1]) == ("failed", "end_stop")


def approval(*options, **outputs):
    outputs = {"answer": {"source": "=result.Action", "options": str(list(options)).replace("'", '"')}, **outputs}
    return d.node("userTask", "ask", d.typed("Actions.HITL", outputs=outputs))


def by_amount(name, target, default):
    return d.gateway("exclusive", name, default=default), d.flow(name, target, "=vars.queueItem.amount > 100")


PLAIN = ("start > first > ask > pay > outcome_gate", ASK)
PAY = d.job("pay", inputs={"to": "=vars.iban"})
BRANCHES = ("start > fork > ask > join > outcome_gate", "fork > first > join", ASK, *FORK)
SIGN = d.node("userTask", "sign")
# The timer leads back, so whatever lies between `again` and `ask` is both behind and ahead.
CHASED = (ASK, SIGN, d.gateway("exclusive", "again"), d.boundary("late", "ask", d.timer("P2D")), "late > again")
TWO_PEOPLE = ("start > again > ask > sign > pay > outcome_gate", *CHASED)
BY_RISK = (d.gateway("exclusive", "gate", default="pay"), d.flow("gate", "sign", "=vars.risky"), "sign > pay", SIGN)


def decided_by(**people):
    return PLAIN[0], d.node("userTask", "ask", d.typed("Actions.HITL", context=people))


STAYING = {
    "new step 'sign' lies behind": (PLAIN, ("start > first > sign > ask > pay > outcome_gate", ASK, SIGN)),
    "'sign', which now lies behind": (TWO_PEOPLE, ("start > again > sign > ask > pay > outcome_gate", *CHASED)),
    "new step 'screen' lies behind": (TWO_PEOPLE, (TWO_PEOPLE[0].replace("> ask", "> screen > ask"), *CHASED)),
    "no value for 'risky'": (PLAIN, ("start > first > ask > gate > pay > outcome_gate", ASK, *BY_RISK)),
    "excludes other people": (decided_by(assignee="clerks"), decided_by(assignee="clerks", exclude="ana")),
    "names or excludes": (decided_by(assignee="clerks"), decided_by(assignee="directors")),
    "which the diagram no longer has": (PLAIN, ("start > first > pay > outcome_gate",)),
    "moved into or out of a subprocess": (
        PLAIN,
        ("start > first > sub > pay > outcome_gate", d.subprocess("sub", "start_sub > ask > end_sub", ASK)),
    ),
    "is another kind of element": (PLAIN, (PLAIN[0], d.catch("ask", d.timer("PT1H")))),
    "loops differently": (PLAIN, (PLAIN[0], d.node("userTask", "ask", d.each(count=2)))),
    "lacks an option": ((PLAIN[0], approval("Pay", "Reject")), (PLAIN[0], approval("Pay", "Decline"))),
    "needs the answer 'why'": ((PLAIN[0], approval("Pay")), (PLAIN[0], approval("Pay", why="=result.why"))),
    "waits for another event": tuple((PLAIN[0], d.catch("ask", d.message(name))) for name in ("Paid", "Settled")),
    "'first', which now lies ahead": (PLAIN, ("start > ask > first > pay > outcome_gate", ASK)),
    "'pay', which now lies behind": (PLAIN, ("start > first > pay > ask > outcome_gate", ASK)),
    "no value for 'iban'": (
        PLAIN,
        ("start > find > first > ask > pay > outcome_gate", ASK, d.assign("find", iban="PT50"), PAY),
    ),
    "'first', which has moved": (
        PLAIN,
        ("start > sub > ask > pay > outcome_gate", ASK, d.subprocess("sub", "start_sub > first > end_sub")),
    ),
    "could not be undone": (PLAIN, (*PLAIN, *e.undone_by("first", "release"))),
    "wait for ever at 'join'": (
        PLAIN,
        ("start > fork > first > ask > join > pay > outcome_gate", "fork > more > join", ASK, *FORK),
    ),
    "a branch that no longer leads there": (
        BRANCHES,
        ("start > fork > ask > outcome_gate", "fork > first > join > end", ASK, *FORK),
    ),
    "a second time, at 'set_": (
        ("start > set_successful_1 > ask > end", ASK, "start_never > outcome_gate"),
        ("start > ask > outcome_gate", ASK),
    ),
    "without marking its item": (
        PLAIN,
        ("start > first > set_successful_1 > ask > pay > end", ASK, "start_never > outcome_gate"),
    ),
    "would go on at once": (
        PLAIN,
        (*PLAIN, d.boundary("big", "ask", e.conditional("=vars.queueItem.amount > 1")), "big > outcome_gate"),
    ),
}


@sqlite_only
def test_an_instance_that_could_go_wrong_stays_and_says_why(site):
    for before in dict.fromkeys(before for before, _ in STAYING.values()):
        site.deploy(*before)
        item = site.begin(str(len(site.maestro.items("work"))), amount=5)
        digest = site.maestro.instance(item).digest
        for why in (why for why in STAYING if STAYING[why][0] == before):
            groups = site.deploy(*STAYING[why][1]).migrate("work").groups
            [group] = [each for each in groups if item.id in each.item_ids]
            assert (group.outcome, site.maestro.instance(item).digest) == ("stays", digest), why
            assert why in group.reason
        site.maestro.cancel(item)


@sqlite_only
def test_each_round_of_a_loop_is_judged_by_where_it_stands_itself(site):
    def version(order):
        lines = d.subprocess("lines", f"start_line > {order} > end_line", ASK, SIGN, d.each(count=2))
        return site.deploy("start > lines > outcome_gate", lines)

    old = version("ask > pay > sign")
    item = site.begin()
    old.complete(old.tasks()[0])
    old.drain()
    # One round has paid, and the other has not.
    assert "'pay', which now lies ahead" in version("ask > sign > pay").migrate("work").groups[0].reason
    assert "'pay', which now lies behind" in version("pay > ask > sign").migrate("work").groups[0].reason
    assert version("ask > pay > sign > tell").migrate("work").moved == 1
    site.finish(item)
    assert (site.finish(item), sorted(site.steps())) == ("successful", ["pay", "pay", "tell", "tell"])


@sqlite_only
def test_a_kept_reply_follows_its_renamed_wait(site):
    def version(wait):
        reply = d.node("intermediateCatchEvent", wait, receive("Paid", "A"))
        return site.deploy(f"start > pay > {wait} > tell > outcome_gate", reply)

    old = version("paid")
    item = site.begin(tell="defer")
    old.send("Paid", correlation="A")
    old.drain()
    new = version("settled")
    assert site.harm() == [("repeated_step", 1)]
    assert (new.migrate("work", {"paid": "settled"}).renamed, site.harm()) == (1, [])
    new.advance(hours=2)
    assert (site.finish(item), site.steps()) == ("successful", ["pay", "tell", "tell"])


@sqlite_only
def test_the_proof_starts_from_each_instances_variables_and_is_made_once_for_each_distinct_state(site):
    timer = d.catch("wait", d.timer("PT1H"))
    site.deploy("start > wait > outcome_gate", timer, settings='sensitive = ["amount"]')
    items = [site.begin(str(amount), amount=amount) for amount in (5, 500, 7, 900, 9)]
    # From its start this marks once, since large amounts are marked before they wait.
    new = site.deploy(
        *("start > one > wait > two > outcome_gate", "set_successful_1 > wait", timer),
        *(*by_amount("one", "set_successful_1", "wait"), *by_amount("two", "end", "outcome_gate")),
    )
    report = new.migrate("work")
    stays, moves = report.groups
    assert (report.proofs, stays.item_ids, moves.count) == (2, [items[1].id, items[3].id], 3)
    assert [step.element for step in stays.run] == ["wait", "two", "end"] and stays.run[1].values


@sqlite_only
def test_a_refusal_that_stands_is_proved_with_and_carried_over(site):
    def version(step):
        review = (
            d.gateway("exclusive", "gate", default="end"),
            d.flow("gate", "wait", '=vars.itemOutcome == "failure"'),
        )
        # Only a refusal is marked after the wait, so the proof must know that one stands.
        return site.deploy(
            *(f"start > {step} > gate > end", "wait > again > end_again", d.catch("wait", d.timer("PT1H")), *review),
            *(d.gateway("exclusive", "again", default="end_again"), "start_never > outcome_gate"),
            d.flow("again", "outcome_gate", '=vars.itemOutcome == "failure"'),
        )

    version("check")
    item = site.begin(check="fail")
    new = version("verify")
    assert "'check' has refused the item" in new.migrate("work", {"check": ""}).groups[0].reason
    assert new.migrate("work", {"check": "verify"}).moved == 1
    new.advance(hours=2)
    assert (site.finish(item), new.item(item).failure.reason) == ("failed", "Closed")


@sqlite_only
def test_loops_joins_calls_and_the_undo_log_go_over_under_new_ids(site):
    def version(n):
        inside = (f"start_line > book{n} > ask > end_line", ASK, *e.undone_by(f"book{n}", "unbook"))
        main = (
            *(f"start > fork > lines{n} > join{n} > undo > outcome_gate", f"fork > call{n} > join{n}"),
            *(f"fork > first > join{n}", d.gateway("parallel", "fork"), d.gateway("parallel", f"join{n}")),
            d.subprocess(f"lines{n}", *inside, d.each("=vars.queueItem.lines")),
            *(e.call(f"call{n}", "Called"), e.throw("undo", e.compensate()), *e.GATE),
        )
        called = (f"start > tell{n} > paid > end", d.node("intermediateCatchEvent", "paid", receive("Paid", "A")))
        return site.deploy(source=e.file(Main=main, Called=called))

    version(1)
    item = site.begin(lines=["x", "y", "z"])
    site.maestro.complete(site.maestro.tasks()[0])
    site.maestro.drain()
    new = version(2)
    renames = {f"{name}1": f"{name}2" for name in ("book", "undo_book", "lines", "join", "call")} | {
        "call1/tell1": "call2/tell2"
    }
    assert (new.migrate("work", dry_run=True).suggested_map, new.migrate("work", renames).moved) == (renames, 1)
    assert new.send("Paid", correlation="A").outcome == "delivered" and site.finish(item) == "successful"
    assert sorted(site.steps()) == ["book1"] * 3 + ["call1/tell1", "first"] + ["unbook"] * 3


@sqlite_only
def test_each_branch_of_a_python_diagram_keeps_its_own_data(site):
    def version(ask, *more):
        source = p.process(
            *(f"start > fork > one > {ask} > join > add > set_successful > end", "fork > two > join", *FORK, *more),
            *(p.script("one", "x = 1\nhours = 'PT3H'"), p.script("two", "y = 2"), d.node("userTask", ask)),
            p.script("add", "itemOutput = {'sum': x + y}"),
        )
        return site.make(source, 'language = "python"')

    site.maestro = version("ask")
    item = site.begin()
    site.maestro = version(
        "review", d.boundary("nudge", "review", d.timer("hours"), interrupting=False), "nudge > end_2"
    )
    assert site.maestro.migrate("work", {"ask": "review"}).moved == 1
    assert [wait.element for wait in site.maestro.instance(item).waits] == ["review", "nudge"]
    assert (site.finish(item), site.maestro.item(item).output) == ("successful", {"sum": 3})


def test_instances_that_the_first_release_stored_move_and_finish(database_url, tmp_path, own_imports):
    with upgraded("0001", database_url, tmp_path, "once=True") as maestro:
        stored = {item.reference: item for item in maestro.items("work")}
        renames = {"first": "begin", "person": "clerk", "per_item_action": "pay"}
        for path in (tmp_path / "project" / "performer.bpmn", tmp_path / "project" / "handlers.py"):
            text = re.sub(r'(?<!== )"(\w+)"', lambda name: f'"{renames.get(name[1], name[1])}"', path.read_text())
            path.write_text(text.replace("idempotent=True", "once=True"))
        report = maestro.migrate("work", renames)
        assert (report.moved, report.stayed, report.running) == (len(KINDS), 0, 1)
        assert "If that worker has died, first start another" in report.summary
        maestro.clock.advance(stored["new"].created_at + timedelta(days=2) - maestro.now)
        # The instance of a worker that had died can move once it has been recovered.
        with maestro.workspace.database.write() as tx:
            assert recover_instances(tx, "another", [each for each, _, _ in lease_spans(tx)]) == 1
        assert maestro.migrate("work", renames).moved == 1
        maestro.complete(stored["person"])
        maestro.send("paid")
        maestro.drain()
        for reference in set(KINDS) - {"child"}:
            assert maestro.item(stored[reference]).output["carried"] == f"before {reference}"
        # One was cut off in a step. That release kept no record for the other, whose step may have finished.
        assert [maestro.item(stored[each]).in_doubt for each in ("running", "postponed")] == ["pay", "begin"]


@sqlite_only
def test_an_item_in_doubt_is_resolved_under_the_new_id(site):
    old = site.deploy("start > pay > tell > outcome_gate")
    item = old.add("work", reference="A")
    old.replace("pay", lambda task: old.act(item, "abandon") and None)
    old.drain()
    new = site.deploy("start > remit > tell > outcome_gate")
    assert (new.migrate("work", {"pay": "remit"}).renamed, new.item(item).in_doubt) == (1, "remit")
    new.act(item, "resolve", done=True)
    assert (site.finish(item), site.steps()) == ("successful", ["tell"])


def test_a_task_decided_or_taken_up_between_the_proof_and_the_move_is_not_lost(site, monkeypatch):
    flow = ("start > ask > pay > again > outcome_gate", ASK, d.node("userTask", "again"))
    old = site.deploy(*flow)
    decided, advanced, ended = (site.begin(each) for each in "ABC")
    old.deployments  # noqa: B018
    new, plan_chains = site.deploy(flow[0].replace("again >", "again > tell >"), *flow[1:]), applying.plan_chains

    def meanwhile(*arguments):
        plans = plan_chains(*arguments)
        old.complete(advanced)
        old.drain()
        old.complete(decided)
        old.cancel(ended)
        return plans

    monkeypatch.setattr(applying, "plan_chains", meanwhile)
    assert new.migrate("work").moved == 2
    new.drain()
    assert [site.finish(item) for item in (decided, advanced, ended)] == ["successful", "successful", "abandoned"]
    assert site.steps("A") == site.steps("B") == ["pay", "tell"]


@pytest.mark.parametrize("kind", ["postgresql"])
def test_a_worker_does_not_take_an_instance_that_was_moved_after_its_statement_began(site, monkeypatch):
    old = site.deploy("start > ask > pay > outcome_gate", ASK)
    item = site.begin()
    with old.workspace.database.write() as tx:
        versions = Versions(tx, *old.deployments)
    old.complete(item)
    new = site.deploy("start > ask > remit > outcome_gate", ASK)
    # The statement has its snapshot by the time that it waits for this lock, and has locked no row yet.
    held_up = text("(SELECT true FROM pg_advisory_xact_lock_shared(20))")
    statement = takeover._take_statement(True, "due", True).where(held_up)
    waiters = text("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 20 AND NOT granted")

    def take():
        with old.workspace.database.write() as tx:
            return takeover.take(tx, "due", versions, None, "earlier", 1)

    with monkeypatch.context() as patch, ThreadPoolExecutor() as pool, new.workspace.database.read() as holder:
        patch.setattr(takeover, "_take_statement", lambda *_: statement)
        holder.execute(text("SELECT pg_advisory_lock(20)"))
        try:
            taken = pool.submit(take)
            while not (holder.execute(waiters).scalar() or taken.done()):
                time.sleep(0.01)
            assert new.migrate("work").moved == 1
        finally:
            holder.execute(text("SELECT pg_advisory_unlock(20)"))
        assert taken.result() == []
    assert (site.finish(item), site.steps()) == ("successful", ["remit"])


def test_moving_back_and_forth_beside_workers_and_people_marks_each_item_once(site):
    def version(ask):
        return site.deploy(f"start > first > {ask} > pay > outcome_gate", d.node("userTask", ask))

    old = version("ask")
    items = [old.add("work", reference=str(number)) for number in range(12)]
    old.drain()
    workers = [Worker(each.workspace, each.deployments) for each in (old, version("review"))]
    over, tasks = Signal(), old.tasks()

    def decide():
        for task in tasks:
            old.complete(task)
        over.set()

    threads = [threading.Thread(target=each) for each in (decide, *(worker.run for worker in workers))]
    for thread in threads:
        thread.start()
    moved, names = 0, ["ask", "review"]
    while not (over.is_set() and moved):
        moved += version(names[1]).migrate("work", dict([names])).moved
        names.reverse()
    for worker, thread in zip(workers, threads[1:], strict=True):
        worker.stop()
        thread.join()
    old.drain()
    assert {old.item(item).status for item in items} == {"successful"}
    assert {tuple(site.steps(item.reference)) for item in items} == {("first", "pay")}


@sqlite_only
def test_a_map_that_is_no_rename_is_refused(site):
    site.deploy(*PLAIN)
    item = site.begin()
    new = site.deploy("start > begin > ask > pay > outcome_gate", ASK)
    for given, refusal in (
        (("frist", "begin"), "Did you mean 'first'"),
        (("first", "bgin"), "'begin'"),
        (("ask", "begin"), "still has"),
    ):
        with pytest.raises(Invalid, match=refusal):
            new.migrate("work", dict([given]))
    assert "has both 'first' and 'pay'" in new.migrate("work", {"first": "pay"}).groups[0].reason
    assert "map begin= with no new id" in new.migrate("work", {"first": ""}).groups[0].reason
    assert new.migrate("work", {"first": "", "begin": ""}).groups[0].notes == [
        "Its work at 'first' is forgotten.",
        "The new step 'begin' lies behind it, and does not run.",
    ]
    [logged] = [event.message for event in new.history(item) if event.kind == "migrated"]
    assert "'begin' lies behind it" in logged
    assert site.harm() == []


@sqlite_only
def test_a_new_step_behind_a_token_that_a_boundary_started_keeps_the_instance(site):
    reminder = (d.boundary("remind", "ask", d.timer("PT1H"), interrupting=False), d.node("userTask", "chase"))
    old = site.deploy(*PLAIN, *reminder, "remind > chase > end_chased")
    site.begin()
    old.advance(hours=1, seconds=1)
    old.drain()
    report = site.deploy(*PLAIN, *reminder, "remind > notify > chase > end_chased").migrate("work")
    assert report.moved == 0 and "The new step 'notify' lies behind it" in report.groups[0].reason
