"""Trouble with an item's files may come after a step's effect, so it never leads to a second run."""

from functools import partial
from operator import itemgetter

import pytest

from maestro_queues.client import Client
from maestro_queues.runtime.attachment_store import StoredItemFiles
from maestro_queues.store.files import FolderFiles
from tests.api.server import ok
from tests.attachments.project import served
from tests.runtime.projects import kept_databases, kind, own_imports, project, sqlite_only  # noqa: F401

# ruff: noqa: F811

RETRIES = 'max_retries = 1\nretry_delay = "0s"'
PAY = """
import pathlib
HERE = pathlib.Path(__file__).parent

@handler("per_item_action", {options})
def pay(task):
    with (HERE / "ledger").open("a") as ledger:
        ledger.write("paid ")
    try:
        {then}
    except Exception as error:
        {on_error}
"""
ATTACH = 'task.attach("receipt.txt", b"paid")'


@pytest.fixture
def pay(project, tmp_path):
    """Returns the project, its item's last attempt, and how often that was paid."""

    def pay(then, on_error="raise", options="", store="works"):
        maestro = project(settings=RETRIES, handlers=PAY.format(then=then, on_error=on_error, options=options))
        maestro.add("work", reference="a", attachments={"invoice.pdf": b"A"})
        if store == "broken":
            maestro.workspace.attachments.files = FolderFiles(tmp_path / "handlers.py")
        maestro.drain()
        last = max(maestro.items("work"), key=lambda item: item.id)
        return maestro, last, (tmp_path / "ledger").read_text().count("paid")

    return pay


@pytest.mark.parametrize(
    ("then", "store", "cause"),
    [
        (ATTACH, "broken", "cannot be used"),
        ('task.attachments["invoice.pdf"].read_bytes()', "broken", "cannot be used"),
        ('task.attach("12:30.png", b"x")', "works", "no folder, colon"),
        ('task.attach("receipt.txt", "text")', "works", "text.encode()"),
        ('task.attach("receipt.txt", HERE / "gone.txt")', "works", "gone.txt"),
        ('task.attach("video.mp4", bytes(11))', "works", "larger than"),
    ],
)
def test_a_step_that_ends_over_its_files_is_in_doubt_and_says_why(pay, monkeypatch, then, store, cause):
    monkeypatch.setattr("maestro_queues.runtime.attachment_store.LARGEST_FILE", 10)
    maestro, item, paid = pay(then, store=store)
    assert (paid, item.status, item.in_doubt) == (1, "failed", "per_item_action")
    assert cause in item.failure.reason
    # Or every item that follows would be in doubt too.
    assert (maestro.workspace.queue("work").pause is not None) == (store == "broken")


@sqlite_only
@pytest.mark.parametrize(
    "on_error",
    [
        "raise RuntimeError('No receipt')",
        "return failure('No receipt', technical=True)",
        "return failure('No receipt')",
        "return defer('0s' if task.item.postponements == 0 else '1h')",
    ],
)
def test_so_is_one_that_passes_the_trouble_on_in_words_of_its_own(pay, on_error):
    _, item, paid = pay(ATTACH, on_error, store="broken")
    assert (paid, item.status, item.in_doubt) == (1, "failed", "per_item_action")
    assert "defer" in on_error or "No receipt" in item.failure.reason + item.failure.detail


@sqlite_only
@pytest.mark.parametrize("trouble", ["the store", "an error of ours"])
def test_so_is_an_isolated_one(pay, monkeypatch, trouble):
    if trouble == "an error of ours":
        monkeypatch.setattr(StoredItemFiles, "attach", None)
    _, item, paid = pay(ATTACH, options="isolated=True", store="broken")
    assert (paid, item.in_doubt) == (1, "per_item_action")


@sqlite_only
def test_a_step_that_does_without_the_file_succeeds_and_its_log_has_the_loss(pay):
    maestro, item, paid = pay(ATTACH, "return success()", store="broken")
    assert (paid, item.status, item.in_doubt) == (1, "successful", None)
    [warning] = [each for each in maestro.logs(item) if each.level == "WARNING"]
    assert warning.message.startswith("The attachment receipt.txt was not stored: The attachments in")


@sqlite_only
def test_an_idempotent_step_is_retried(pay):
    maestro, item, paid = pay(ATTACH, options="idempotent=True", store="broken")
    assert (paid, item.attempt, item.in_doubt, maestro.workspace.queue("work").pause) == (2, 2, None, None)


@sqlite_only
def test_a_file_that_the_item_never_had_is_an_ordinary_failure(pay):
    _, item, _ = pay('task.attachments["other.pdf"]')
    assert (item.attempt, item.in_doubt) == (2, None)


@sqlite_only
def test_no_log_level_stops_a_step(pay):
    maestro, item, paid = pay('task.log("a", "warning"); task.log("b", "DEBUG"); task.log("c", 40)')
    assert (paid, item.status) == (1, "successful")
    logged = [(each.level, each.message) for each in maestro.logs(item)]
    assert logged == [("WARNING", "a"), ("INFO", "DEBUG: b"), ("INFO", "40: c")]


def test_so_is_an_outside_performer_s_item(tmp_path, database_url):
    with served(tmp_path, database_url) as site, Client(site.url, site.token(), patience=0) as client:
        troubles = [
            lambda item: item.attach("receipt.txt", b"paid"),
            lambda item: item.attach("12:30.png", b"x"),
            lambda item: item.attachments["invoice.pdf"].read_bytes(),
        ]
        endings = [lambda item: item.postpone("0s"), lambda item: item.fail("No receipt")]
        troubles += [partial(passing_on, troubles[0], ending) for ending in endings]
        for number in range(len(troubles)):
            client.add("outside", {}, reference=str(number), attachments={"invoice.pdf": b"A"})
        site.workspace.attachments.files = FolderFiles(tmp_path / "handlers.py")
        for trouble in troubles:
            with client.claim("outside") as item:
                trouble(item)
            assert itemgetter("status", "in_doubt")(client.get_item(item.id)) == ("failed", "outside performer")
        assert client.claim("outside") is None
        act = partial(site.client().post, f"/items/{item.id}/actions")
        assert act(json={"action": "retry"}).status_code == 409
        ok(act(json={"action": "resolve", "done": True}))
        assert itemgetter("status", "in_doubt", "failure")(client.get_item(item.id)) == ("successful", None, None)


def passing_on(trouble, ending, item):
    try:
        trouble(item)
    except Exception:
        ending(item)


@sqlite_only
def test_the_rest_of_a_refusal_is_not_quoted_where_nothing_could_mask_it(pay):
    _, item, _ = pay(ATTACH, "return failure('No receipt', detail='Try later') | {'iban': 'DE89'}", store="broken")
    assert item.failure.detail == "No receipt\nTry later"
