import json

import pytest

from maestro_queues.errors import Conflict, MaestroError
from maestro_queues.patterns import load_pattern
from maestro_queues.patterns.starter import write_starter
from tests.patterns.stored import items_of

SETTLED = ["successful", "successful", "failed", "new", "successful"]
WITHOUT_DEFER = ["successful", "successful", "failed", "successful", "successful"]


@pytest.mark.parametrize(
    ("variants", "statuses"),
    [
        ("", SETTLED),
        ("dispatcher", ["new"] * 5),
        ("performer", SETTLED),
        ("single-item", SETTLED),
        ("no-defer", WITHOUT_DEFER),
        ("failure-escalation", SETTLED),
        ("both failure-escalation no-defer single-item", WITHOUT_DEFER),
    ],
)
def test_every_variant_lints_clean_and_runs(cli, tmp_path, variants, statuses):
    folder = tmp_path / "new" / "pedidos de março"
    advice = cli("init", folder, *(f"--variant={name}" for name in variants.split())).stdout
    assert json.loads(cli("lint", folder, "--format", "json").stdout) == []
    for line in advice.splitlines():
        if line.startswith("  maestro-queues "):
            done = cli(*line.split()[1:], cwd=folder)
            assert done.returncode == 0, done.stderr
    found = items_of(folder)
    assert [item["status"] for item in found] == statuses
    assert [item["priority"] for item in found] == ["normal", "high", "normal", "low", "critical"]


def test_adding_one_at_a_time_skips_what_the_queue_already_holds(cli, tmp_path):
    write_starter(tmp_path, ["dispatcher", "single-item"])
    cli("dispatch", "load-orders", "--project", tmp_path)
    with (tmp_path / "orders.csv").open("a") as source:
        source.write("ORD-2000,low,Harbour Books,Shelf,1,true\n")
    again = json.loads(cli("dispatch", "load-orders", "--json", "--project", tmp_path).stdout)
    assert (again["added"], again["duplicates"]) == (1, 5)


def test_failure_escalation_marks_the_item_with_the_error(cli, tmp_path):
    write_starter(tmp_path, ["failure-escalation"])
    (tmp_path / "handlers.py").write_text(
        "from maestro_queues import BusinessError, handler\n"
        "@handler('per_item_action')\n"
        "def refuse(task): raise BusinessError('No such customer')\n"
    )
    cli("run", "--project", tmp_path)
    failures = {(item["failure"]["type"], item["failure"]["reason"]) for item in items_of(tmp_path)}
    assert failures == {("business", "No such customer")}


def test_the_help_names_every_variant(cli):
    words = "".join(cli("init", "--help").stdout.split())
    assert [name for name in load_pattern().variants if name not in words] == []


def test_a_clash_writes_nothing(tmp_path):
    (tmp_path / "handlers.py").write_text("mine")
    with pytest.raises(Conflict, match=r"already holds handlers\.py"):
        write_starter(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"handlers.py": "mine"}


def test_a_repository_keeps_its_own_readme(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    assert write_starter(tmp_path).kept == ("README.md",)
    assert (tmp_path / "README.md").read_text() == "mine"
    assert ".maestro/" in (tmp_path / ".gitignore").read_text().split()


@pytest.mark.parametrize(
    ("variants", "cause"),
    [(["preformer"], "Did you mean 'performer'"), (["dispatcher", "no-defer"], "adapts the performer")],
)
def test_a_bad_choice_makes_no_folder(tmp_path, variants, cause):
    with pytest.raises(MaestroError, match=cause):
        write_starter(tmp_path / "new", variants)
    assert not (tmp_path / "new").exists()


def test_a_file_in_place_of_the_folder_is_named(tmp_path):
    (tmp_path / "taken").write_text("mine")
    with pytest.raises(MaestroError, match="it is a file"):
        write_starter(tmp_path / "taken")
