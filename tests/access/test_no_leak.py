"""No route shows a sensitive value, or another queue, to a reader who may not see it. None is named here."""

import re
import sqlite3
from contextlib import closing

import pytest
from fastapi.openapi.utils import get_openapi
from sqlalchemy import select

from maestro_queues.queues.tables import items
from tests.access.planted import GUARDED, OPEN, PRIVATE, SECRETS, planted
from tests.access.walk import Walker
from tests.api.server import ok

READERS = [("viewer", None), ("robot", None), ("operator", None), ("admin", [OPEN]), ("approver", None)]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    with planted(folder, f"sqlite:///{folder / 'queues.db'}") as site:
        site.file = folder / "queues.db"
        yield site


def forbidden(queues):
    return [*SECRETS.values(), *([GUARDED, PRIVATE] if queues else [])]


def leaks(answers, words):
    """Each word that was shown without having been sent, with the first request that showed it."""
    found = {}
    for request, answer in answers:
        assert answer.status_code < 500, (request, answer.text)
        shown = f"{answer.headers} {answer.text}"
        for word in words:
            if word in shown and word not in str(request):
                found.setdefault((re.sub(r"[-0-9a-f]{36}|\d+|\?.*", "", request.address), word), request)
    return "\n".join(f"{word}: {request}" for (_, word), request in found.items())


def written(walker):
    """Every write meets the planted data, since the database is put back after each one that succeeds."""
    with closing(sqlite3.connect(walker.site.file)) as live, closing(sqlite3.connect(":memory:")) as saved:
        live.backup(saved)
        for request in walker.writes():
            yield request, (answer := walker.send(request))
            if answer.is_success:
                saved.backup(live)


def confirmed(walker, word):
    """The searches whose answer to a right guess differs from their answer to a wrong one."""
    wrong = word[:-2] + "yy"
    # An answer may repeat the guess, in its text or in a link. Each OData error has an id of its own.
    echoes = re.compile(f"{word}|{wrong}".replace(" ", r"(?: |\+|%20)") + r'|"traceId": ?"\w+"')

    def answer(request):
        return echoes.sub("", walker.send(request).text)

    pairs = zip(walker.searches(word), walker.searches(wrong), strict=True)
    return "\n".join(str(right) for right, other in pairs if answer(right) != answer(other))


def test_an_admin_is_shown_every_planted_value_and_every_route_answers(site):
    walker = Walker(site, "admin")
    answers = list(walker.reads())
    assert [word for word in forbidden([OPEN]) if not leaks(answers, [word])] == []
    answered = {answer.url.path for _, answer in answers if answer.status_code != 404}
    patterns = {
        re.sub(r"\\{\w+\\}", "[^/]+", re.escape(route.path)) for route in walker.routes if route.method == "GET"
    }
    silent = [
        each for each in patterns if "/registry/" not in each and not any(map(re.compile(each).fullmatch, answered))
    ]
    assert silent == [], "Plant something for these routes to show."
    assert all(confirmed(walker, SECRETS[place]) for place in ("reference", "childoutput"))


@pytest.mark.parametrize(("role", "queues"), READERS)
def test_nothing_that_can_be_asked_or_done_shows_what_is_hidden(site, role, queues):
    walker = Walker(site, role, queues)
    assert leaks(walker.reads(), forbidden(queues)) == ""
    if role != "viewer":
        assert leaks(written(walker), forbidden(queues)) == ""


def test_an_approver_is_answered_only_about_tasks_and_learns_of_nothing_else(site):
    walker = Walker(site, "approver")
    answers = list(walker.reads())
    answered = {re.sub(r"/\d+", "/N", answer.url.path) for _, answer in answers if answer.is_success}
    public = {"/healthz", "/docs", "/api/v1/docs", "/openapi.json"}
    files = {"/tasks/N/attachments/N", "/api/v1/tasks/N/attachments", "/api/v1/tasks/N/attachments/N"}
    assert answered - public == {"/tasks", "/tasks/N", "/api/v1/tasks", "/api/v1/tasks/N", "/api/v1/me"} | files
    private = [(request, answer) for request, answer in answers if answer.url.path not in public]
    assert leaks(private, [PRIVATE, OPEN, "from-file", "sampled"]) == ""


@pytest.mark.parametrize(("role", "queues"), [("operator", None), ("admin", [OPEN])])
def test_no_search_confirms_a_guess(site, role, queues):
    walker = Walker(site, role, queues)
    list(walker.reads())
    words = [SECRETS["childoutput"], SECRETS["childfailure"], GUARDED if queues else f"pay {SECRETS['reference']}"]
    words += [] if queues else [f"to {SECRETS['passed']}"]
    assert "".join(confirmed(walker, word) for word in words) == ""


def test_postgresql_hides_the_same(tmp_path, cluster):
    url = cluster.create_database()
    with planted(tmp_path, url) as site:
        assert leaks(Walker(site, "operator", [OPEN]).reads(), forbidden([OPEN])) == ""
    cluster.drop_database(url)


def test_a_new_route_that_goes_around_the_viewer_is_found(site, monkeypatch):
    def reference(thing: int):
        with site.workspace.database.read() as tx:
            return tx.execute(select(items.c.reference).where(items.c.id == thing)).scalar()

    def count(text: str = ""):
        with site.workspace.database.read() as tx:
            return len(tx.execute(select(items.c.id).where(items.c.failure_reason.contains(text))).all())

    monkeypatch.setattr(site.app.router, "routes", list(site.app.router.routes))
    site.app.get("/api/v1/things/{thing}")(reference)
    site.app.post("/api/v1/things/{thing}/touch")(reference)
    site.app.get("/api/v1/count")(count)
    monkeypatch.setattr(site.app, "openapi", lambda: get_openapi(title="", version="1", routes=site.app.routes))
    walker = Walker(site, "viewer")
    walker.routes = [route for route in walker.routes if re.search("things|count", route.path)]
    assert "/things/" in leaks(walker.reads(), [SECRETS["reference"]])
    assert "/touch" in leaks(written(walker), [SECRETS["reference"]])
    assert "/count" in confirmed(walker, SECRETS["failure"])


def test_an_operator_can_read_why_a_dispatch_failed(site):
    client = site.client("operator")
    reports = [ok(client.get(f"/dispatches/{each['id']}")) for each in ok(client.get(f"/queues/{GUARDED}/dispatches"))]
    errors = " ".join(report["error"] or "" for report in reports)
    assert "rows.txt: it is not valid JSON" in errors and "are both called •••." in errors
    reasons = {row["reason"] for report in reports for row in report["rejected"]}
    differs = "the reference '•••' is already in the queue, and this differs from what was first added in "
    differs += "'case', 'amount'."
    assert {reason.partition(" If this source")[0] for reason in reasons} == {"amount: ••• is not a number.", differs}
