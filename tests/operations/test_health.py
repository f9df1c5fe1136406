from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from maestro_queues.access.principal import MASKED
from maestro_queues.operations.actions import Delete
from maestro_queues.operations.commands.health import GetMetrics
from maestro_queues.operations.elements import element_counts
from maestro_queues.operations.health import overview
from maestro_queues.operations.health_views import Retries
from maestro_queues.operations.throughput import throughput
from maestro_queues.queues.declare import Declaration, declare_queue
from maestro_queues.queues.item import Priority
from maestro_queues.queues.pause import pause_queue
from maestro_queues.runtime.roster import RunningStep, WorkerReport, renew_lease
from tests.operations.counter import with_review
from tests.queues.desk import BUSINESS, TECHNICAL, Desk


def enrol(queue, names, *, stopping=False, steps=()):
    report = WorkerReport(queues=dict.fromkeys(names, 1), dispatchers=["load"], deployments=[], steps=list(steps))
    queue.do(renew_lease, "w1", timedelta(seconds=30), report, stopping=stopping)


def with_performer(queue):
    queue.do(declare_queue, Declaration(name=queue.name, policy=queue.queue.policy, has_performer=True))
    return queue


@pytest.mark.parametrize("order", ["priority", "deadline"])
def test_the_unfinished_items_are_counted_by_state(desk, order):
    queue = desk(order=order)
    past, future = queue.later(minutes=-1), queue.later(days=1)
    queue.add("slow", deadline=past)
    queue.claim()
    queue.skip(hours=2)
    queue.add("running")
    queue.claim()
    for priority in Priority:
        queue.add(f"late {priority}", priority=priority, deadline=past)
        queue.add(f"timely {priority}", priority=priority, deadline=future)
        queue.add(f"undated {priority}", priority=priority)
    queue.add("postponed late", deadline=past, postpone_until=future)
    queue.add("due", postpone_until=queue.later(seconds=30))
    queue.skip(minutes=1)
    health = queue.health()
    assert (health.ready, health.postponed, health.next_due, health.running, health.slow) == (13, 1, future, 2, 1)
    assert health.overdue == len(queue.find(state="overdue")) == 6


def test_rates_cover_the_window_and_retries_show_whether_they_cure(desk):
    other, queue = desk("other"), desk(max_retries=1, retry_delay="0s")
    other.many(40)
    queue.add("paid yesterday")
    queue.finish()
    queue.failed("yesterday", type="business")
    queue.skip(hours=25)
    other.failed("elsewhere")
    for reference, outcomes in {"a": [None], "b": [BUSINESS], "c": [TECHNICAL, None], "d": [TECHNICAL] * 2}.items():
        queue.add(reference)
        for outcome in outcomes:
            queue.finish(outcome)
    queue.act(queue.add("dropped"), Delete())
    queue.failed("again")
    health = queue.health()
    ended = health.ended
    assert (ended.successful, ended.business, ended.technical, ended.other, health.arrived) == (2, 1, 4, 1, 9)
    assert (health.success_rate, health.arrivals_per_hour, health.completions_per_hour) == (2 / 7, 9 / 24, 8 / 24)
    assert health.retries == Retries(cured=1, failed_again=1, pending=1)
    longer = queue.health(window=timedelta(days=2)).ended
    assert (longer.successful, longer.business) == (3, 2)
    buckets = queue.ask(throughput, [queue.queue.id], window=timedelta(hours=30), buckets=30)
    assert sum(bucket.total for bucket in buckets[-2:]) == 8 and sum(bucket.total for bucket in buckets[:-20]) == 2
    assert {bucket.end - bucket.start for bucket in buckets} == {timedelta(hours=1)} and buckets[0].start.minute == 0


def test_time_to_drain_follows_the_present_pace(desk):
    queue = desk()
    queue.many(15)
    assert queue.health().time_to_drain is None
    for _ in range(5):
        queue.skip(minutes=2)
        queue.finish()
    assert queue.health().time_to_drain.total_seconds() == pytest.approx(20 * 60, rel=0.1)
    queue.on_queue(pause_queue)
    assert queue.health().time_to_drain is None


def test_why_nothing_is_moving(desk):
    queue = desk(max_running=1)

    def why():
        standstill = queue.health().standstill
        return standstill and standstill.code

    assert why() == "empty"
    queue.add("later", postpone_until=queue.later(hours=3))
    assert why() == "all_postponed" and "due in " in queue.health().standstill.sentence
    queue.many(2)
    assert why() == "no_performer"
    with_performer(queue)
    assert why() == "no_worker"
    enrol(queue, ["invoices"], stopping=True)
    assert why() == "no_worker"
    enrol(queue, ["invoices"])
    assert why() is None
    hung = RunningStep(instance_id="i", item_id=1, name="invoices", element="post", seconds=90, hung=True)
    enrol(queue, ["invoices"], steps=[hung])
    assert why() == "hung" and queue.health().hung == [hung]
    queue.claim()
    assert why() == "max_running"
    queue.skip(minutes=1)
    assert why() == "no_worker"
    queue.on_queue(pause_queue, "The ERP is down")
    assert why() == "paused" and queue.health().standstill.sentence.endswith("ago: The ERP is down")


def test_a_limited_overview_names_nothing_else(desk):
    queue, secret = desk(), desk("payroll")
    step = RunningStep(instance_id="i", item_id=1, name=secret.name, element="pay", seconds=1, hung=False)
    enrol(queue, ["invoices", "payroll"], steps=[step])
    shown = queue.ask(overview, [queue.queue.id]).model_dump(mode="json")
    assert len(shown["workers"]) == 1 and "payroll" not in str(shown) and "load" not in str(shown)


def test_metrics_parse_and_keep_a_name_as_text(desk):
    queue = desk('a "b" \\ c')
    queue.failed("x")
    queue.many(3)
    queue.on_queue(pause_queue)
    Desk(queue.database, "other")
    families = text_string_to_metric_families(queue.run(GetMetrics(queues=[queue.name])).decode())
    samples = [sample for family in families for sample in family.samples]
    assert {sample.labels.pop("queue", queue.name) for sample in samples} == {queue.name}
    assert {
        (each.name.removeprefix("maestro_queues_"), *each.labels.values()): each.value for each in samples if each.value
    } == {
        ("items", "new"): 3,
        ("items", "failed"): 1,
        ("unfinished_items", "ready"): 3,
        ("recent_outcomes", "technical"): 1,
        ("recent_arrivals",): 4,
        ("paused",): 1,
        ("standstill", "paused"): 1,
    }


def test_elements_show_where_instances_passed_wait_run_and_faulted(project):
    maestro = project(with_review())
    queue, seen = maestro.workspace.queue("work"), []

    def look():
        with maestro.workspace.database.read() as tx:
            return element_counts(tx, queue), overview(tx, [queue.id], reader=MASKED).queues[0]

    def work(task):
        seen.append(look()[0].running)
        return {"itemOutcome": task.item.reference} if task.item.reference != "crash" else 1 / 0

    maestro.replace("prepare")
    maestro.replace("per_item_action", work)
    items = [maestro.add("work", reference=name) for name in ("success", "defer", "crash", "waits")]
    maestro.drain()
    assert look()[1].standstill.code == "all_waiting"
    for item in items[:3]:
        maestro.complete(item)
    assert look()[1].standstill.code == "no_worker"
    maestro.drain()
    counts, health = look()
    assert (counts.waiting, counts.failed, seen) == (
        {"review": 1},
        {"per_item_action": 1},
        [{"per_item_action": 1}] * 3,
    )
    assert [counts.passed.get(each) for each in ("review", "set_successful", "postpone", "set_failed")] == [
        3,
        1,
        1,
        None,
    ]
    assert (counts.examined, counts.digest, health.waiting) == (3, maestro.instance(items[0]).digest, 1)
