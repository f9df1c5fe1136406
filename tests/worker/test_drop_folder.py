"""Files that arrive in a folder: each is added once, and ends where it belongs, whatever happens to the process."""

import errno
import os
import signal
import time
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path

import pytest

from maestro_queues.intake import moving
from maestro_queues.intake.dispatches import open_dispatch
from maestro_queues.intake.source import read_source, take_source
from maestro_queues.intake.source_paths import wait_until_still
from maestro_queues.project.folder import load_project
from maestro_queues.runtime import adds
from maestro_queues.store.database import Database
from tests.engine import diagrams as d
from tests.faults.launcher import until
from tests.worker.rig import after_a_commit

sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

DAY = "reference,amount\nA,1\nB,2\n"
FOLDERS = 'move_to = "done"\nquarantine = "bad"\n'
PLAIN = d.process("start > fetch_source > bulk_add > end")


def deploy(rig, settings=FOLDERS, diagram=PLAIN, source="inbox/*", **files):
    (rig.folder / "dispatcher.bpmn").write_bytes(diagram)
    (rig.folder / "maestro.toml").write_text(
        'lease = "1h"\n[queues.orders]\nunique_reference = "off"\n[dispatchers.load]\ndiagram = "dispatcher.bpmn"\n'
        f'queue = "orders"\nsource = "{source}"\nsettle = "0s"\n{settings}'
    )
    (rig.folder / "inbox").mkdir(exist_ok=True)
    drop(rig, **files)


def drop(rig, **files):
    for stem, content in files.items():
        (rig.folder / "inbox" / f"{stem}.csv").write_text(content)


def files(rig):
    found = (path for folder in ("inbox", "done", "bad") for path in (rig.folder / folder).glob("*"))
    return {path.relative_to(rig.folder).as_posix(): path.read_text() for path in found}


def queued(rig):
    return sorted(reference for (reference,) in rig.sql("SELECT reference FROM items"))


def dispatch(rig, *arguments, code=0, prepare=None):
    program = rig.start("dispatch", "load", *arguments, prepare=prepare)
    assert program.wait() == code and "Traceback" not in program.log, program.log
    return program.out + program.log


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def test_each_file_stands_alone_and_nothing_is_overwritten(rig):
    deploy(rig, day=DAY, empty="")
    assert "inbox/empty.csv: it is empty" in dispatch(rig, code=1)
    drop(rig, day=DAY)
    assert "Moved inbox/day.csv to done/day.2.csv" in dispatch(rig)
    assert files(rig) == {"done/day.csv": DAY, "done/day.2.csv": DAY, "bad/empty.csv": ""}
    assert queued(rig) == ["A", "A", "B", "B"]
    assert "Dispatch 1 faulted" in rig.run("status").out


def after_rename(number):
    rename, calls = os.rename, []

    def renaming(*arguments):
        rename(*arguments)
        calls.append(arguments)
        if len(calls) == number:
            die()

    os.rename = renaming


def after_the_commit_of(step):
    write, original, chosen = Database.write, getattr(moving, step), []

    @contextmanager
    def writing(*arguments, **options):
        with write(*arguments, **options) as tx:
            yield tx
        if tx in chosen:
            die()

    Database.write = writing
    setattr(moving, step, lambda tx, *rest: (original(tx, *rest), chosen.append(tx)))


def across_file_systems(when):
    """The other file system is played by a rename that refuses, as a real one does."""

    rename, copy = os.rename, moving._copy_to_disk

    def renaming(source, target):
        if Path(source).parent != Path(target).parent:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        rename(source, target)

    def copying(source, target):
        Path(target).write_text(DAY[:9]) if when == "during" else copy(source, target)
        die()

    os.rename, moving._copy_to_disk = renaming, copying


def before_the_add():
    adds.store = lambda *arguments, **options: die()


def after_the_add():
    after_a_commit(lambda settled: settled.status == "completed", die)


def after_a_batch():
    adds.MAX_BATCH = 200
    after_a_commit(lambda settled: settled.run.adds.feeding, die)


KILLS = {
    "before the rows are committed": before_the_add,
    "after the rows are committed": after_the_add,
    "after the file is set aside": partial(after_rename, 1),
    "after the claim has ended": partial(after_the_commit_of, "_set_aside"),
    "after it has reached its folder": partial(after_rename, 2),
    "after it has its name": partial(after_rename, 3),
    "during a copy": partial(across_file_systems, "during"),
    "after a copy": partial(across_file_systems, "after"),
}


@pytest.mark.parametrize("point", KILLS)
def test_a_kill_neither_loses_a_file_nor_adds_it_twice(rig, point):
    deploy(rig, day=DAY)
    dispatch(rig, code=-signal.SIGKILL, prepare=KILLS[point])
    rig.sql("UPDATE workers SET expires_at = 0")
    # Once the file has left, the same bytes under the same name are a new file.
    if again := "inbox/day.csv" not in files(rig):
        drop(rig, day=DAY)
    dispatch(rig)
    assert queued(rig) == sorted("AB" * (1 + again))
    assert files(rig) == {"done/day.csv": DAY} | ({"done/day.2.csv": DAY} if again else {})


@sqlite_only
def test_a_resumed_dispatcher_says_what_it_added(rig):
    deploy(rig, day="reference\n" + "".join(f"R{number}\n" for number in range(800)))
    settings = rig.folder / "maestro.toml"
    settings.write_text(settings.read_text().replace('"off"', '"always"'))
    dispatch(rig, code=-signal.SIGKILL, prepare=after_a_batch)
    rig.sql("UPDATE workers SET expires_at = 0")
    assert "Resumed dispatch 1 of 'load', which was unfinished after adding 200: it added 600 more" in dispatch(rig)
    assert (len(queued(rig)), list(files(rig))) == (800, ["done/day.csv"])


def test_of_two_dispatches_that_have_read_a_file_one_takes_it(rig):
    deploy(rig, day=DAY)
    read = [read_source(load_project(rig.folder), "load", None, live=True) for _ in range(3)]

    def take(source):
        with rig.database.write() as tx:
            dispatch_id = open_dispatch(tx, dispatcher="load", queue_id=None, source=None, trigger="a test")
            taken = take_source(tx, dispatch_id, source).items
            moving.count_tried(tx, dispatch_id, {"inbox/day.csv": len(taken)})
        return len(taken)

    assert [take(read[0]), take(read[1])] == [2, 0]
    assert moving.move_files(rig.database, rig.folder, ["load"]) == 1
    assert take(read[2]) == 0


@sqlite_only
def test_a_file_that_is_replaced_before_its_move_is_read_as_a_new_one(rig):
    deploy(rig, day=DAY)
    dispatch(rig, code=-signal.SIGKILL, prepare=KILLS["after the rows are committed"])
    drop(rig, day="reference\nC\n")
    dispatch(rig)
    assert (queued(rig), files(rig)) == (["A", "B", "C"], {"done/day.csv": "reference\nC\n"})


@sqlite_only
def test_a_file_that_cannot_be_moved_is_not_added_again(rig):
    deploy(rig, day=DAY)
    (rig.folder / "done").write_text("in the way")
    assert "cannot be moved" in dispatch(rig)
    dispatch(rig)
    assert 'dispatcher_not_moved{dispatcher="load"} 1.0' in rig.run("status", "--metrics").out
    (rig.folder / "done").unlink()
    dispatch(rig)
    assert (queued(rig), files(rig)) == (["A", "B"], {"done/day.csv": DAY})


@sqlite_only
def test_all_or_nothing_holds_for_each_file(rig):
    spoiled = "reference,priority\nC,high\nD,soon\n"
    deploy(rig, FOLDERS + 'commit = "all-or-nothing"', a=spoiled, b=DAY, c="reference,priority\nE,soon\n")
    dispatch(rig, "--rejects", rig.folder / "rejects.csv", code=1)
    assert (queued(rig), sorted(files(rig))) == (["A", "B"], ["bad/a.csv", "bad/c.csv", "done/b.csv"])
    drop(rig, mended=(rig.folder / "rejects.csv").read_text().replace(",soon", ",low"))
    dispatch(rig)
    assert queued(rig) == list("ABCDE")


@sqlite_only
def test_a_file_that_was_added_in_part_is_never_read_again(rig):
    first = d.typed("Orchestrator.CreateQueueItem", inputs={"ItemData": "=vars.sourceItems[0]"})
    diagram = d.process(
        "start > fetch_source > first > end_broken",
        d.node("serviceTask", "first", first),
        d.node("endEvent", "end_broken", d.error("Broken")),
    )
    deploy(rig, 'move_to = "done"', diagram, day=DAY)
    dispatch(rig, code=1)
    deploy(rig, 'move_to = "done"')
    assert "dispatch 1 stopped when it had added a part of it" in dispatch(rig, code=1)
    rig.run("dispatches", "rejects", "1", "--output", rig.folder / "rest.csv")
    rig.run("add", "orders", rig.folder / "rest.csv")
    assert (queued(rig), list(files(rig))) == (["A", "B"], ["inbox/day.csv"])


@sqlite_only
def test_one_named_file_may_be_absent_and_a_trial_moves_nothing(rig):
    deploy(rig, source="inbox/day.csv")
    assert "No file matches" in dispatch(rig)
    drop(rig, day="")
    dispatch(rig, code=1)
    drop(rig, day=DAY)
    dispatch(rig, "--dry-run")
    assert files(rig) == {"bad/day.csv": "", "inbox/day.csv": DAY}


def test_a_growing_file_is_waited_for(tmp_path):
    growing, old = tmp_path / "growing", tmp_path / "old"
    for path in (growing, old):
        path.write_text("9")
    os.utime(old, (0, 0))
    looks = []

    def write_at_the_first_looks():
        looks.append(time.time())
        if len(looks) <= 2:
            growing.write_text(growing.read_text() + "5")
        return False

    os.utime(growing, (time.time() + 3600,) * 2)
    still = wait_until_still([growing, old], timedelta(seconds=0.3), write_at_the_first_looks)
    assert {path.name: version.size for path, version in still.items()} == {"growing": 3, "old": 1}
    growing.write_text("again")
    assert list(wait_until_still([growing, old], timedelta(hours=1), lambda: True)) == [old]


@sqlite_only
def test_a_fault_and_a_held_firing_show_and_a_pause_stops_the_schedule(rig):
    waiting = d.process("start > fetch_source > bulk_add > nap > end", d.catch("nap", d.timer("PT1H")))
    deploy(rig, FOLDERS + 'schedule = "* * * * * *"', empty="")
    rig.run("dispatchers", "pause", "load", "--reason", "month end")
    assert "was paused by" in dispatch(rig, code=2)
    worker = rig.work()
    until(lambda: "month end" in worker.log, "the pause to be logged")
    until(lambda: rig.sql("SELECT due_at FROM schedules")[0][0] < (time.time() - 1.5) * 1e6, "a firing to be missed")
    assert rig.sql("SELECT id FROM dispatches") == []
    rig.run("dispatchers", "resume", "load")
    until(lambda: "Dispatch 1 faulted" in worker.log and "it is empty" in worker.log, "the fault to be logged")
    rig.bury(worker)

    deploy(rig, FOLDERS + 'schedule = "* * * * * *"', waiting, day=DAY)
    worker = rig.work()
    until(lambda: "held back" in worker.log, "the held firing to be logged")
    until(lambda: "done/day.csv" in files(rig), "the file to move while its dispatcher waits")
    assert "That run is waiting" in rig.run("status").out
    metrics = rig.run("status", "--metrics").out
    assert 'dispatcher_held_back{dispatcher="load"} 1.0' in metrics
    assert 'dispatcher_recent_faults{dispatcher="load"} 1.0' in metrics
