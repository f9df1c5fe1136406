"""Failed logins outlast their workers, so that a drain from cron cannot lock an account."""

import socket
from datetime import timedelta

import pytest
from sqlalchemy import select

from maestro_queues.operations.caller import Caller
from maestro_queues.operations.commands.dispatching import ResumeDispatcher
from maestro_queues.operations.commands.health import GetStatus
from maestro_queues.runtime.deployment import CannotDeploy
from maestro_queues.runtime.tables import login_attempts
from maestro_queues.worker.logins import Login
from maestro_queues.worker.worker import Worker
from tests.api.server import eventually
from tests.engine import diagrams as d
from tests.runtime.projects import kept_databases, kind, own_imports, project, sqlite_only  # noqa: F401
from tests.worker.test_sessions import PRELUDE, add, code, events, statuses, working  # noqa: F401

# ruff: noqa: F811

SECRET = 'bindings.password = { env = "ERP_PASSWORD" }'
WRONG = 'PermissionError("Wrong password")'


@pytest.fixture
def failing(project, tmp_path, monkeypatch):
    """A project with one item, whose login runs this statement while the file `down` exists."""
    monkeypatch.setenv("ERP_PASSWORD", "last-years")
    monkeypatch.setattr("maestro_queues.worker.credentials._PASSES", 1)

    def make(statement=f"raise {WRONG}", settings=SECRET, more="", **options):
        (tmp_path / "down").touch()
        maestro = project(settings=settings, handlers=code().replace(f"raise {WRONG}", statement) + more, **options)
        add(maestro, "A")
        return maestro

    return make


def run(maestro, command, **values):
    return command.parse(values).run(Caller.local(maestro.workspace))


def drain(maestro, **options):
    worker = Worker(maestro.workspace, maestro.deployments)
    worker.run(drain=True, **options)
    return " ".join(worker.given_up)


@pytest.fixture
def closed_port():
    """Bound, so that nothing else has it, but not listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.mark.parametrize(
    ("error", "settings", "tries"), [(WRONG, SECRET, 3), ("BusinessError('No')", SECRET, 1), (WRONG, "", 3)]
)
def test_a_new_worker_does_not_try_again_until_a_person_says_so(failing, events, tmp_path, error, settings, tries):
    maestro = failing(f"raise {error}", settings)
    for _ in range(3):
        assert f"stopped trying after {tries} attempt" in drain(maestro)
    assert (events(), statuses(maestro)) == (["open"] * tries, ["new"])
    assert "`maestro-queues queues resume work`" in maestro.health("work").standstill.sentence
    (tmp_path / "down").unlink()
    maestro.resume("work")
    assert (drain(maestro), statuses(maestro)) == ("", ["successful"])


def test_or_until_the_secret_has_changed(failing, events, tmp_path, monkeypatch):
    maestro = failing("raise BusinessError('No')")
    for password in ("last-years", "also-wrong", "last-years", "also-wrong"):
        monkeypatch.setenv("ERP_PASSWORD", password)
        assert drain(maestro)
    assert events() == ["open"] * 2
    monkeypatch.setenv("ERP_PASSWORD", "this-years")
    (tmp_path / "down").unlink()
    assert (drain(maestro), statuses(maestro), maestro.health("work").session_faults) == ("", ["successful"], [])
    # Nothing is derived from a password that works, or kept for long of those that it has replaced.
    maestro.clock.advance(timedelta(days=31))
    add(maestro, "B")
    drain(maestro)
    with maestro.workspace.database.read() as tx:
        assert tx.execute(select(login_attempts.c.secrets, login_attempts.c.digest)).all() == [
            ('{"env":"ERP_PASSWORD"}', "")
        ]


@sqlite_only
def test_another_machine_s_good_password_does_not_give_this_one_more_attempts(failing, events, tmp_path, monkeypatch):
    maestro = failing("raise BusinessError('No')")
    drain(maestro)
    (tmp_path / "down").unlink()
    with monkeypatch.context() as there:
        there.setenv("ERP_PASSWORD", "its-own")
        with working(maestro, "another machine"):
            eventually(lambda: statuses(maestro) == ["successful"])
    add(maestro, "B")
    assert drain(maestro) and events().count("open") == 2


@sqlite_only
def test_a_resume_counts_even_if_the_last_drain_had_no_work(failing, tmp_path):
    maestro = failing()
    drain(maestro)
    maestro.pause("work")
    drain(maestro)
    (tmp_path / "down").unlink()
    maestro.resume("work")
    assert (drain(maestro), statuses(maestro)) == ("", ["successful"])


def test_attempts_count_whose_workers_were_stopped_before_the_answer(failing, events, tmp_path, monkeypatch):
    monkeypatch.setattr("maestro_queues.worker.sessions.Session.wait_until_closed", lambda session: None)
    maestro = failing("while (HERE / 'down').exists(): time.sleep(0.02)")
    try:
        for count in (1, 2, 3):
            with working(maestro):
                eventually(lambda count=count: events().count("open") == count)
        assert "after 3 attempts: Its worker stopped" in drain(maestro)
    finally:
        (tmp_path / "down").unlink()
        eventually(lambda: events().count("close") == events().count("open"))


@sqlite_only
@pytest.mark.parametrize(
    "statement",
    [
        "import socket; socket.create_connection(('127.0.0.1', PORT))",
        "import httpx; httpx.get('http://127.0.0.1:PORT', trust_env=False, verify=False)",
        "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:PORT')",
        "raise Exception('Page.goto: net::ERR_CONNECTION_REFUSED at http://127.0.0.1:PORT/')",
        "raise TechnicalError('Closed for the night', code='Unreachable')",
    ],
)
def test_a_system_that_was_not_reached_costs_no_attempt(failing, events, tmp_path, closed_port, statement):
    maestro = failing(statement.replace("PORT", str(closed_port)))
    assert "every five minutes" in drain(maestro)
    assert "resume" not in maestro.health("work").standstill.sentence
    (tmp_path / "down").unlink()
    assert (drain(maestro), statuses(maestro), events().count("open")) == ("", ["successful"], 4)


def test_a_worker_that_stays_up_goes_on_when_the_system_is_back(failing, events, tmp_path, monkeypatch):
    monkeypatch.setattr("maestro_queues.worker.logins._LONGEST_DELAY_SECONDS", 0.01)
    monkeypatch.setattr("maestro_queues.worker.worker._POLL_SECONDS", 0.05)
    maestro = failing("raise ConnectionRefusedError")
    with working(maestro):
        eventually(lambda: len(events()) > 4)
        (tmp_path / "down").unlink()
        eventually(lambda: statuses(maestro) == ["successful"])
        eventually(lambda: not maestro.health("work").session_faults)


@sqlite_only
def test_a_refusal_that_follows_a_failed_connection_counts(failing, events):
    maestro = failing(f"try: raise ConnectionRefusedError\n        except OSError: raise {WRONG}")
    assert drain(maestro) and drain(maestro) and events() == ["open"] * 3


def test_a_dispatcher_s_login_is_held_back_and_resumed_likewise(failing, events, tmp_path):
    fetch = '\n@handler("fetch_source", resources=["erp"])\ndef fetch(task):\n    return [{"reference": "B"}]\n'
    maestro = failing(more=fetch, dispatcher=d.process("start > fetch_source > bulk_add"))
    for _ in range(2):
        with pytest.raises(CannotDeploy, match="dispatchers resume load"):
            maestro.dispatch("load")
    assert events() == ["open"]
    [trouble] = run(maestro, GetStatus).dispatchers[0].troubles
    assert trouble.needs_attention and "Wrong password" in trouble.sentence and "dispatchers resume" in trouble.sentence
    (tmp_path / "down").unlink()
    run(maestro, ResumeDispatcher, dispatcher="load")
    assert maestro.dispatch("load").report.added == 1
    assert run(maestro, GetStatus).dispatchers[0].troubles == []


EACH_ITS_OWN = """
@resource("erp", retry_delay="10ms")
def erp(slot):
    account = f"{slot.bindings.get('user', 'robot')}{slot.number}"
    record(account)
    if account in (HERE / "wrong").read_text():
        tried.set()
        time.sleep(ANSWER_SECONDS)
        raise PermissionError("Wrong password")

tried = threading.Event()

@handler("per_item_action")
def post(task):
    if task.item.reference.startswith("AWAIT"):
        assert tried.wait(30)
        tried.clear()
"""


def with_accounts(project, tmp_path, wrong, settings, answer_seconds=0):
    (tmp_path / "wrong").write_text(wrong)
    return project(settings=settings, handlers=PRELUDE + EACH_ITS_OWN.replace("ANSWER_SECONDS", str(answer_seconds)))


@sqlite_only
@pytest.mark.parametrize("answer_seconds", [0, 0.2], ids=["at once", "after the work is done"])
def test_one_slot_s_login_does_not_give_another_more_attempts(project, events, tmp_path, answer_seconds):
    maestro = with_accounts(project, tmp_path, "robot2", "concurrency = 2", answer_seconds)
    for run_number in range(5):
        add(maestro, f"AWAIT{run_number}", f"B{run_number}")
        problem = drain(maestro)
    assert events().count("robot2") == 3
    assert "after 3 attempts: PermissionError: Wrong password (slot 2)." in problem
    assert "(slot 2)" in maestro.health("work").standstill.sentence


OTHER = '\n[queues.other]\nperformer = "performer.bpmn"\nhandlers = "handlers.py"\nbindings.user = "clerk"\n'


def drain_only(maestro, queue):
    maestro.add(queue, reference=str(len(maestro.items(queue))))
    worker = Worker(maestro.workspace, [each for each in maestro.deployments if each.name == queue])
    worker.run(drain=True)
    return " ".join(worker.given_up)


def test_nor_does_another_queue_s(project, events, tmp_path, monkeypatch):
    monkeypatch.setattr("maestro_queues.worker.logins.Login._pause_after", lambda login, failures: 0)
    maestro = with_accounts(project, tmp_path, "clerk1", OTHER)
    failed = Login.failed

    def fail_and_stop(login, *details):
        """As a worker does whose time is up before its next attempt."""
        failed(login, *details)
        login._has_stopped = True

    monkeypatch.setattr(Login, "failed", fail_and_stop)
    for _ in range(4):
        drain_only(maestro, "other")
        drain_only(maestro, "work")
    assert events() == ["clerk1", "robot1", "clerk1", "robot1", "clerk1"]


def test_resuming_one_queue_gives_no_more_attempts_to_another_s_password(project, events, tmp_path, monkeypatch):
    monkeypatch.setattr("maestro_queues.worker.credentials._PASSES", 1)
    for name in ("ERP_PASSWORD", "CLERK_PASSWORD"):
        monkeypatch.setenv(name, "last-years")
    maestro = with_accounts(project, tmp_path, "robot1 clerk1", SECRET + OTHER + SECRET.replace("ERP", "CLERK"))
    assert drain_only(maestro, "work") and drain_only(maestro, "other")
    (tmp_path / "wrong").write_text("clerk1")
    maestro.resume("work")
    assert not drain_only(maestro, "work") and drain_only(maestro, "other")
    assert events().count("clerk1") == 3


@sqlite_only
def test_a_good_password_on_the_same_machine_gives_a_wrong_one_no_more_attempts(failing, events, monkeypatch):
    maestro = failing(f"if os.environ['ERP_PASSWORD'] == 'last-years': raise {WRONG}")
    for password in ("last-years", "its-own", "last-years"):
        monkeypatch.setenv("ERP_PASSWORD", password)
        add(maestro, str(len(statuses(maestro))))
        assert bool(drain(maestro)) == (password == "last-years")
    assert events().count("open") == 4
