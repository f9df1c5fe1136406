"""Each event reaches a real receiver: at least once, masked, and gathered if it is for people."""

import io
import json
import re
import tomllib
from datetime import timedelta
from pathlib import Path

import openpyxl
import pytest
from pydantic import ValidationError

from maestro_queues.api.app import create_app
from maestro_queues.console.mount import mount_console
from maestro_queues.errors import Invalid, NotFound
from maestro_queues.operations.alerts.sending import sender_for
from maestro_queues.operations.alerts.watching import Watch
from maestro_queues.operations.caller import Caller
from maestro_queues.operations.commands.adding import UploadFile
from maestro_queues.operations.commands.alerts import ResendAlerts, TryAlertTargets
from maestro_queues.operations.commands.health import GetStatus
from maestro_queues.operations.commands.tokens import CreateToken
from maestro_queues.project.settings import Settings
from maestro_queues.queues.mark import succeed
from maestro_queues.queues.pause import pause_queue
from maestro_queues.runtime.admission import claim_next
from maestro_queues.runtime.outbox import MOST_ATTEMPTS, Outbox, remove_old_alerts
from tests.access.walk import Walker
from tests.api.server import ok, serving
from tests.console.shop import Shop
from tests.console.visitor import follow, submit, text
from tests.engine import diagrams as d
from tests.runtime.projects import perform, sqlite_only

CONSOLE = 'console_url = "https://queues.example.com"\n'
HANDLERS = """
    @handler("per_item_action", idempotent=True)
    def pay(task):
        data = task.item.specific_data
        if data.get("why"):
            raise (TechnicalError if data.get("outage") else BusinessError)(data["why"])
"""
REVIEW = d.process(
    "start > review > set_successful > end",
    d.node(
        "userTask",
        "review",
        d.typed("Actions.HITL", inputs={"HitlTaskArguments": {}, "assignee": "=vars.queueItem.to"}),
    ),
)


def run(maestro, command, **values):
    return command.parse(values).run(Caller.local(maestro.workspace))


def send(maestro, final=False):
    for name in maestro.workspace.project.settings.alert_targets:
        sender, now = sender_for(maestro.workspace, name), maestro.now
        while sender.send_due(now if final else None):
            pass


def upload(maestro, text):
    return run(maestro, UploadFile, queue="work", file=io.BytesIO(text.encode()), name="day.csv")


def claim(maestro):
    queue = maestro.workspace.queue("work")
    with maestro.workspace.database.write() as tx:
        return claim_next(tx, queue)


def test_endings_and_pauses_are_signed_and_masked_and_only_the_last_attempt_fails(project, hook):
    top = CONSOLE + hook.settings("item.successful", "item.failed", "queue.paused")
    settings = 'sensitive = ["iban"]\nmax_retries = 1\nretry_delay = "0s"\npause_after_failures = 2'
    maestro = project(None, settings, top=top, handlers=HANDLERS)
    good = perform(maestro, {"iban": "DE4471"})
    perform(maestro, {"iban": "DE9983", "why": "No DE9983 here", "outage": True}, "B")
    assert hook.events == []
    send(maestro)
    events = {each["type"]: each["data"] for each in hook.events}
    assert len(hook.events) == len(events) == 3
    assert events["item.successful"]["url"] == f"https://queues.example.com/items/{good.id}"
    assert (events["item.failed"]["item"]["reference"], events["item.failed"]["item"]["attempt"]) == ("B", 2)
    assert "2 technical failures in a row" in events["queue.paused"]["reason"]
    assert not re.search("DE4471|DE9983", json.dumps(hook.events))
    assert {each.status for each in maestro.alerts()} == {"sent"}


def test_an_event_stands_or_falls_with_its_transaction_and_keeps_to_its_queues(project, hook):
    maestro = project(top=hook.settings("queue.paused") + 'queues = ["WORK"]\n[queues.other]', handlers=HANDLERS)
    queue = maestro.workspace.queue("work")
    with pytest.raises(ZeroDivisionError), maestro.workspace.database.write() as tx:
        pause_queue(tx, queue)
        raise ZeroDivisionError
    maestro.pause("other")
    assert maestro.alerts() == []
    maestro.pause("work")
    assert [(each.event, each.queue) for each in maestro.alerts()] == [("queue.paused", "work")]


def test_doubts_dispatches_and_tasks(project, hook):
    events = ("item.in_doubt", "task.opened", "dispatch.faulted", "dispatch.rejected_rows", "dispatch.finished")
    loading = {"dispatcher": d.process("start > fetch_source > bulk_add > end"), "feeding": 'source = "rows.json"'}
    maestro = project(REVIEW, top=hook.settings(*events), files={"rows.json": "[{"}, **loading)
    doubted = maestro.add("work", {}, reference="cut off")
    claim(maestro)
    maestro.act(doubted, "abandon")
    upload(maestro, "reference,to,priority\nA,ana,high\nB,ana,soonish\n")
    maestro.drain()
    [task] = maestro.tasks()
    maestro.complete(maestro.items("work", reference="A")[0], as_="ana")
    maestro.drain()
    maestro.dispatch("load")
    send(maestro)
    assert [each["type"] for each in hook.events] == [events[n] for n in (0, 3, 1, 4, 2)]
    doubt, rejected, opened, finished, faulted = (each["data"] for each in hook.events)
    assert (doubt["id"], rejected["dispatch"]["rejected"], opened["task"]["id"]) == (doubted.id, 1, task.id)
    assert finished["dispatch"]["finished"] and faulted["dispatch"]["error"]


def test_a_dead_receiver_is_backed_off_shown_and_given_the_same_ids_later(project, hook):
    maestro = project(top=hook.settings("item.successful"), handlers=HANDLERS)
    upload(maestro, "reference\nA\nB\nC\n")
    maestro.drain()
    hook.answer = lambda event: 503
    for wait in (5, 10, 20):
        send(maestro)
        assert {round((each.due_at - maestro.now).total_seconds() / wait) for each in maestro.alerts()} == {1}
        maestro.advance(seconds=wait + 1)
    assert len(hook.events) == 3
    [trouble] = run(maestro, GetStatus).alerts
    assert trouble.sentence == "Alerts do not reach erp (3 waiting). The receiver answered HTTP 503."
    hook.answer = lambda event: 200
    send(maestro)
    assert run(maestro, GetStatus).alerts == []
    first = maestro.alerts()[0]
    assert run(maestro, ResendAlerts, ids=[first.id]).count == 1
    send(maestro)
    assert len(hook.events) == 7 and hook.events[-1]["id"] == hook.events[0]["id"] == first.key
    with pytest.raises(NotFound):
        run(maestro, ResendAlerts, ids=[2**70])


def test_a_refused_event_holds_up_no_other_and_is_given_up_in_the_end(project, hook):
    maestro = project(top=hook.settings("item.successful"), handlers=HANDLERS)
    upload(maestro, "reference\nA\nB\n")
    maestro.drain()
    hook.answer = lambda event: 500 if event["data"]["item"]["reference"] == "A" else 200
    send(maestro)
    refused, sent = maestro.alerts()
    assert (refused.status, sent.status) == ("pending", "sent")
    name = maestro.workspace.project.name
    with maestro.workspace.database.write() as tx:
        for _ in range(MOST_ATTEMPTS - 1):
            Outbox(name, "erp").fail(tx, [refused.id], "No.")
    assert run(maestro, GetStatus).alerts[0].given_up == 1
    assert run(maestro, ResendAlerts, undelivered=True).count == 1
    maestro.advance(days=31)
    with maestro.workspace.database.write() as tx:
        assert remove_old_alerts(tx, name, ["erp"]) == 1
    assert [each.id for each in maestro.alerts()] == [refused.id]


def test_the_console_shows_deliveries_and_sends_again_those_that_it_counted(project, hook):
    maestro = project(top=hook.settings("item.successful"), handlers=HANDLERS)
    upload(maestro, "reference\nA\nB\n")
    maestro.drain()
    hook.answer = lambda event: 500 if event["data"].get("item", {}).get("reference") == "A" else 200
    send(maestro)
    mount_console(app := create_app(maestro.workspace), maestro.workspace)
    with serving(maestro.workspace, app) as served:
        client = Shop(maestro, served).client("admin")
        listed = follow(client, client.get("/"), "See them")
        assert "B erp Sent" in text(listed) and "A erp Pending The receiver answered HTTP 500." in text(listed)
        confirm = follow(client, listed, "Send the undelivered again…")
        assert "erp 1 pending due now" in text(confirm)
        hook.answer = lambda event: 200
        for _ in range(2):
            assert "Made 1 alert due now." in text(submit(client, confirm, "Send 1 alert again"))
            send(maestro)
        assert len(hook.events) == 3
        assert "erp took the test." in text(submit(client, listed, "Send a test to each target"))


def test_what_a_dead_sender_had_taken_is_sent_by_another(project, hook):
    maestro = project(top=hook.settings("queue.paused"), handlers=HANDLERS)
    maestro.pause("work")
    with maestro.workspace.database.write() as tx:
        Outbox(maestro.workspace.project.name, "erp").take(tx, tx.now, 10)
    send(maestro)
    assert hook.events == []
    maestro.advance(minutes=3)
    send(maestro)
    assert len(hook.events) == 1


def test_a_deadline_and_a_standstill_are_each_told_once(project, hook):
    maestro = project(top=hook.settings("item.overdue", "queue.stalled"), handlers=HANDLERS)
    watch = Watch(maestro.workspace)

    def after(**time):
        maestro.advance(timedelta(**time))
        watch.look()
        return [each.event for each in maestro.alerts()]

    maestro.add("work", {}, reference="A", deadline=maestro.now + timedelta(hours=1))
    assert after(seconds=1) == []
    assert after(minutes=2) == after(minutes=2) == ["queue.stalled"]
    assert after(hours=1) == ["queue.stalled", "item.overdue"]
    maestro.add("work", {}, reference="never seen waiting", deadline=maestro.now - timedelta(seconds=1))
    maestro.drain()
    assert after(seconds=1)[1:] == ["item.overdue"] * 2
    maestro.add("work", {}, reference="C")
    after(seconds=1)
    assert after(minutes=2)[3:] == ["queue.stalled"]


def paced(project, hook, settings=""):
    """At 10:00, with one robot that takes ten minutes an item."""
    maestro = project(None, settings, top=hook.settings("item.at_risk"), handlers=HANDLERS)
    maestro.advance((maestro.now + timedelta(days=1)).replace(hour=9, minute=30, second=0) - maestro.now)
    queue = maestro.workspace.queue("work")
    for number in range(3):
        maestro.add("work", {}, reference=f"done {number}")
        claimed = claim(maestro)
        maestro.advance(timedelta(minutes=10))
        with maestro.workspace.database.write() as tx:
            succeed(tx, queue, claimed)
    return maestro


@pytest.mark.parametrize(
    ("settings", "count", "slots", "beyond"),
    [("", 4, 2, 0), ('hours = "08:00-10:35"', 7, 3, 0), ('rate_limit = "4/1h"', 6, None, 6)],
)
def test_the_forecast_follows_pace_hours_and_rate(project, hook, settings, count, slots, beyond):
    maestro = paced(project, hook, settings)
    deadline = maestro.now + timedelta(minutes=65)
    added = [maestro.add("work", {}, reference=f"{number}", deadline=deadline).id for number in range(10)]
    risk = maestro.health("work").at_risk
    assert (risk.count, risk.slots_needed, risk.beyond_slots) == (count, slots, beyond)
    for _ in range(2):
        Watch(maestro.workspace).look()
    assert sorted(each.subject_id for each in maestro.alerts()) == added[-count:]


def test_the_forecast_follows_the_order(project, hook):
    maestro = paced(project, hook)
    maestro.add("work", {}, reference="due", deadline=maestro.now + timedelta(minutes=25))
    maestro.add("work", {}, reference="first", priority="high")
    assert maestro.health("work").at_risk is None
    maestro.add("work", {}, reference="second", priority="high")
    assert maestro.health("work").at_risk.sentence == (
        "At the present pace, 1 item will miss its deadline. 2 slots would make it."
    )


@sqlite_only
def test_the_console_and_the_api_show_the_forecast_and_a_dead_receiver(project, hook):
    maestro = paced(project, hook)
    late = maestro.add("work", {}, reference="due", deadline=maestro.now + timedelta(minutes=5))
    Watch(maestro.workspace).look()
    hook.answer = lambda event: 404
    send(maestro)
    app = create_app(maestro.workspace)
    mount_console(app, maestro.workspace)
    with serving(maestro.workspace, app) as site:
        walker, viewer = Walker(site, "viewer"), site.client("viewer")
        overview, queue = (walker.browser.get(path).text for path in ("/", "/queues/work"))
        assert "More slots would not help" in overview and "Alerts do not reach erp" in overview
        assert f">item {late.id}</a>." in queue
        [alert] = ok(viewer.get("/alerts", params={"status": "pending"}))["alerts"]
        assert viewer.post("/alerts/resend", json={"ids": [alert["id"]]}).status_code == 403
        assert ok(site.client().post("/alerts/resend", json={"ids": [alert["id"]]})) == {"count": 1}
        assert "404" in ok(site.client().post("/alerts/test"))[0]["error"]


@sqlite_only
def test_failures_are_gathered_by_cause_and_stay_text(project, mailbox):
    maestro = project(None, 'sensitive = ["iban"]', top=CONSOLE + mailbox.settings("item.failed"), handlers=HANDLERS)
    upload(maestro, "reference,why\n" + "".join(f"INV-{n},No vendor {n}\n" for n in range(150)))
    maestro.add("work", {"iban": "DE9983", "why": "<b>DE9983</b> is closed"}, reference="x\u2028Bcc: a@example.com")
    maestro.drain()
    maestro.advance(seconds=31)
    send(maestro)
    [(recipients, mail)] = mailbox.mails
    assert recipients == ["ops@example.com"] and mail["Subject"].endswith("151 items failed (work)")
    assert mail.get_content_type() == "text/plain"
    body = mail.get_content()
    assert "150 in work: No vendor <n> (business)" in body and "And 147 more." in body
    assert "(x Bcc: a@example.com): <b>" in body and "DE9983" not in body
    assert "https://queues.example.com/queues/work/failures" in body
    perform(maestro, {"why": "Again"}, "later")
    for seconds, mails in ((0, 1), (40, 1), (90, 2)):
        maestro.advance(seconds=seconds)
        send(maestro)
        assert len(mailbox.mails) == mails


@sqlite_only
def test_a_finished_dispatch_carries_its_masked_workbook(project, mailbox):
    top = mailbox.settings("dispatch.finished") + "attach_results = true"
    maestro = project(None, 'sensitive = ["iban"]', top=top, handlers=HANDLERS)
    upload(maestro, "reference,iban,why\nA,DE4471,\nB,DE9983,Closed\n")
    maestro.drain()
    send(maestro, final=True)
    [(_, mail)] = mailbox.mails
    assert "1 failed" in mail.get_body().get_content()
    [file] = mail.iter_attachments()
    rows = str(list(openpyxl.load_workbook(io.BytesIO(file.get_content())).active.values))
    assert "Closed" in rows and "DE9983" not in rows


def test_tasks_go_to_their_assignees_and_a_bad_address_repeats_nothing(project, mailbox):
    maestro = project(REVIEW, top=mailbox.settings("task.opened") + "to_assignee = true")
    for name in ("ana", "rui"):
        run(maestro, CreateToken, name=name, role="approver", groups=["finance"], email=f"{name}@example.com")
    for reference, to in (("A", "finance"), ("B", "stranger@example.com"), ("C", "ana")):
        decided = perform(maestro, {"to": to}, reference)
    maestro.complete(decided, as_="ana")
    mailbox.refused = {"rui@example.com"}
    send(maestro, final=True)
    assert [each.status for each in maestro.alerts()] == ["pending", "sent", "skipped"]
    assert "failed" in maestro.alerts()[0].error
    mailbox.refused = set()
    maestro.advance(minutes=1)
    send(maestro)
    told = [(to, re.findall(r"Task \d+ \((\w)\)", mail.get_content())) for [to], mail in mailbox.mails]
    assert told == [("ana@example.com", ["A"]), ("ops@example.com", ["B"]), ("rui@example.com", ["A"])]


@sqlite_only
def test_a_secret_that_cannot_be_used_is_named_and_not_quoted(project, hook, monkeypatch):
    maestro = project(top=hook.settings("item.failed"), handlers=HANDLERS)
    monkeypatch.setenv("HOOK_SECRET", "hunter2!")
    with pytest.raises(Invalid, match="Base64"):
        sender_for(maestro.workspace, "erp")
    [trial] = run(maestro, TryAlertTargets)
    assert "Base64" in trial.error and "hunter2" not in trial.error


@sqlite_only
def test_the_program_sends_before_it_returns(project, hook, mailbox, cli, tmp_path):
    project(top=hook.settings("item.failed") + mailbox.settings("item.failed"), handlers=HANDLERS)
    (tmp_path / "day.csv").write_text("reference,why\nA,Closed\n")
    for command in (["alerts", "test"], ["add", "work", "day.csv"], ["run"], ["alerts", "list"]):
        done = cli(*command, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    assert [each["type"] for each in hook.events] == ["alert.test", "item.failed"]
    assert len(mailbox.mails) == done.stdout.count(" sent ") == 2


@pytest.mark.parametrize(
    ("written", "problem"),
    [
        ("", "either"),
        ('webhook = "https://example.com"', "go together"),
        ('webhook = "example.com"', "http://"),
        ('notify = "mailto://example.com"', "env ="),
        ('notify = { env = "A" }\nto_assignee = true', "task.opened"),
        ('notify = { env = "A" }\nqueues = ["invoice"]', "Did you mean"),
    ],
)
def test_mistakes_in_the_settings(written, problem):
    with pytest.raises(ValidationError, match=problem):
        Settings.model_validate(tomllib.loads(f'[queues.invoices]\n[[alerts]]\non = ["item.failed"]\n{written}'))


def test_the_manuals_example_is_valid():
    [example] = re.findall(
        r"```toml\n(.*?)```", (Path(__file__).parents[2] / "docs/how-to/alerts.md").read_text(), re.DOTALL
    )
    assert len(Settings.model_validate(tomllib.loads(example)).alert_targets) == 2
