import os
import re
import subprocess
import sys
import tomllib
from datetime import timedelta
from pathlib import Path

import pytest

from maestro_queues.errors import MaestroError
from maestro_queues.testing import Maestro
from tests.engine import diagrams as d

ROOT = Path(__file__).parents[2]
PLUGIN = "maestro_queues.testing.plugin"
CLAIM = {"employee": "Ana", "account": "ACC-1", "lines": [{"what": "Taxi", "amount": 40, "receipt": True}]}


def run_pytest(folder, **environment):
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", PLUGIN],
        cwd=folder,
        env=os.environ | environment | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        encoding="utf-8",
    )


@pytest.fixture
def claims(expenses, tmp_path, own_imports):
    with Maestro(expenses, f"sqlite:///{tmp_path / 'test.db'}") as opened:
        yield opened


def test_installing_the_package_registers_the_plugin():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert PLUGIN in project["entry-points"]["pytest11"].values()


def test_examples_in_the_docs_pass_and_leave_the_projects_database_alone(expenses):
    examples = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/how-to/testing.md").read_text("utf-8"), re.S))
    (expenses / "tests").mkdir()
    (expenses / "tests" / "test_claims.py").write_text(examples)
    done = run_pytest(expenses, MAESTRO_QUEUES_DATABASE=f"sqlite:///{expenses / 'live.db'}")
    assert f"{examples.count('def test_')} passed" in done.stdout, done.stdout
    assert not (expenses / "live.db").exists()
    assert not (expenses / ".maestro").exists()


def test_project_may_be_named_in_pytests_settings_and_nothing_heavy_is_imported_before_use(expenses, tmp_path):
    (tmp_path / "pytest.ini").write_text("[pytest]\nmaestro_project = expenses")
    (tmp_path / "test_it.py").write_text(
        "import sys\n"
        "def test_light(): assert not {'sqlalchemy', 'pydantic', 'lxml', 'SpiffWorkflow'} & set(sys.modules)\n"
        "def test_found(maestro_project): assert maestro_project.name == 'expenses'\n"
    )
    assert "2 passed" in run_pytest(tmp_path).stdout


def test_missing_project_is_explained(tmp_path):
    (tmp_path / "test_it.py").write_text("def test_it(maestro): pass")
    assert "There is no maestro.toml in a folder above" in run_pytest(tmp_path).stdout


@pytest.mark.parametrize("asynchronous", [False, True])
def test_assertion_inside_a_replaced_handler_fails_the_test(claims, asynchronous):
    def check(task):
        assert task.vars["total"] == 41

    async def check_later(task):
        check(task)

    claims.replace("per_item_action", check_later if asynchronous else check)
    claims.add("claims", CLAIM, reference="A")
    with pytest.raises(AssertionError, match="40 == 41"):
        claims.drain()


def test_replacing_by_name_beats_a_handler_bound_by_id(claims):
    name = claims.deployments[0].program.diagram.nodes["per_item_action"].name
    calls = claims.replace(name)
    item = claims.add("claims", CLAIM, reference="A")
    claims.drain()
    assert (len(calls), claims.item(item).output) == (1, None)


def test_types_are_replaced_and_the_rest_stubbed(tmp_path):
    (tmp_path / "maestro.toml").write_text('[dispatchers.d]\ndiagram = "d.bpmn"')
    (tmp_path / "d.bpmn").write_bytes(d.process("start > job > bare", d.job("job", outputs={"got": "=result"})))
    with Maestro(tmp_path, f"sqlite:///{tmp_path / 'test.db'}") as maestro:
        stubbed = maestro.stub()
        maestro.replace(type="Orchestrator.StartJob", returns=7)
        assert maestro.instance(maestro.dispatch("d")).variables["got"] == 7
        assert [task.element for task in stubbed] == ["bare"]


def test_performer_that_a_worker_would_refuse_is_refused(claims, expenses):
    (expenses / "performer.bpmn").write_bytes(d.process("start > end"))
    with pytest.raises(MaestroError, match="missing-mark"):
        claims.drain()


@pytest.mark.parametrize(
    ("act", "reason"),
    [
        (lambda m: m.replace("per_item_acton"), "Did you mean 'per_item_action'"),
        (lambda m: m.replace("per_item_action", returns=1, raises=OSError()), "only one"),
        (lambda m: m.add("claim", CLAIM, reference="A"), "Did you mean 'claims'"),
        (lambda m: m.add("claims", {}, reference="A"), "schema"),
        (lambda m: m.path(m.add("claims", CLAIM, reference="A")), r"drain\(\)"),
        (lambda m: m.complete(m.add("claims", CLAIM, reference="A")), "0 open tasks"),
        (lambda m: m.advance(hours=-1), "forward"),
        (lambda m: m.dispatch("load"), "no dispatcher"),
    ],
)
def test_mistake_is_named(claims, act, reason):
    with pytest.raises(MaestroError, match=reason):
        act(claims)


def test_it_offers_an_operators_commands(claims):
    large = CLAIM | {"lines": [{"what": "Hotel", "amount": 900, "receipt": True}]}
    paid, waits = claims.add("claims", CLAIM, reference="A"), claims.add("claims", large, reference="B")
    assert claims.act(paid, "edit", set={"employee": "Bo"}).specific_data["employee"] == "Bo"
    assert claims.act(paid, "postpone", until=timedelta(hours=1)).postpone_until > claims.now
    claims.pause("claims", "Audit")
    claims.advance(hours=2)
    assert (claims.drain(), claims.health("claims").paused.reason) == (0, "Audit")
    claims.resume("claims")
    claims.drain()
    assert [item.id for item in claims.items("claims", state="waiting")] == [waits.id]
    claims.cancel(waits)
    assert [item.id for item in claims.items("claims", "abandoned")] == [waits.id]
    with pytest.raises(MaestroError, match="is successful, so it cannot be retried"):
        claims.act(paid, "retry")
    claims.release("claims", "A")
    assert claims.add("claims", CLAIM, reference="A").id != paid.id
