"""The designer's server, on a real socket. It needs no built pages."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from maestro_queues.api.server import Server
from maestro_queues.designer import installation, palette
from maestro_queues.designer.app import create_app
from maestro_queues.designer.guard import Guard
from maestro_queues.diagram.document import BPMN
from maestro_queues.errors import NotFound
from maestro_queues.patterns.starter import write_starter
from maestro_queues.registry.template import read_template

ROOT = Path(__file__).parents[2]


@pytest.fixture
def folder(tmp_path):
    write_starter(tmp_path / "shop")
    return tmp_path / "shop"


@pytest.fixture
def client(folder, tmp_path):
    """Signed in with the link's key."""
    (tmp_path / "pages").mkdir()
    with closing(Server("127.0.0.1", 0)) as server:
        guard = Guard(server.url)
        with (
            server.serving(create_app(folder, tmp_path / "pages", guard)),
            httpx.Client(base_url=f"{server.url}/api", headers={"Origin": server.url}, timeout=120) as signed_in,
        ):
            signed_in.key = {"Authorization": f"Bearer {guard.link.partition('=')[2]}"}
            signed_in.headers["Authorization"] = (
                f"Bearer {signed_in.post('session', headers=signed_in.key).json()['token']}"
            )
            yield signed_in


def draft(client, old="", new="", path="performer.bpmn"):
    stored = client.get("file", params={"path": path}).json()
    text = stored["text"]
    return {
        "path": path,
        "version": stored["version"],
        "original": text,
        "baseline": text,
        "edited": text.replace(old, new),
    }


def test_only_the_page_that_used_the_link_is_answered(client):
    assert client.get("project").status_code == 200
    assert client.post("session", headers=client.key).status_code == 401
    assert client.get("project", headers=client.key).status_code == 401
    assert client.get("project", headers={"Authorization": ""}).status_code == 401
    assert client.get("project", headers={"Host": "other.example"}).status_code == 403
    assert client.get("project", headers={"Origin": "http://other.example"}).status_code == 403
    assert "default-src 'self'" in client.get("project").headers["Content-Security-Policy"]
    del client.headers["Origin"]
    assert client.post("file", json=draft(client)).status_code == 403


def test_only_diagram_files_inside_the_project_are_read_or_written(client, folder, tmp_path):
    outside = Path(shutil.copy(folder / "performer.bpmn", tmp_path / "outside.bpmn"))
    (folder / "link.bpmn").symlink_to(outside)
    (folder / "code.bpmn").symlink_to(folder / "handlers.py")
    (folder / "up").symlink_to(tmp_path)
    before = sorted(tmp_path.rglob("*"))
    for path in (
        "handlers.py",
        "maestro.toml",
        "../outside.bpmn",
        str(outside),
        "link.bpmn",
        "code.bpmn",
        "up/new.bpmn",
        ".git/new.bpmn",
        "a\0.bpmn",
        "x" * 5000 + ".bpmn",
    ):
        assert client.get("file", params={"path": path}).status_code == 422, path
        assert client.post("file", json=draft(client) | {"path": path, "version": None}).status_code == 422, path
    assert sorted(tmp_path.rglob("*")) == before
    assert [each["path"] for each in client.get("project").json()["files"]] == ["dispatcher.bpmn", "performer.bpmn"]


def test_a_file_that_changed_appeared_or_went_is_left_as_it_is(client, folder):
    path, mine = folder / "performer.bpmn", draft(client, "Outcome?", "Mine")
    path.write_text(theirs := path.read_text().replace("Outcome?", "Theirs"))
    assert client.post("file", json=mine).status_code == 409
    assert client.post("file", json=mine | {"version": None}).status_code == 409
    assert path.read_text() == theirs
    path.unlink()
    assert client.post("file", json=mine).status_code == 409
    assert list(folder.glob("*performer*")) == []


def test_the_unsaved_diagram_is_checked_with_its_project(client):
    checked = client.post(
        "check", json=draft(client, 'vars.itemOutcome == "defer"', "vars.queueItem.quantty > 1")
    ).json()
    assert ("unknown-field", "outcome_gate_to_postpone") in [
        (each["rule"], each["element"]) for each in checked["findings"]
    ]
    assert checked["names"]["vars.queueItem.quantity"] == "integer"
    assert "def process_order" in checked["steps"]["per_item_action"]["handler"]["code"]


def test_a_trial_imports_the_handlers_only_when_asked_to(client, folder):
    with (folder / "handlers.py").open("a") as handlers:
        handlers.write('\nprint("Not a reply")\nopen(__file__ + ".imported", "w").close()\n')
    [row, *_] = client.get("rows", params={"queue": "orders"}).json()
    stubbed = client.post("trial", json={"draft": draft(client), "item": row}).json()
    assert (stubbed["mark"], stubbed["stubbed"]) == ("successful", ["per_item_action"])
    assert list(folder.glob("*.imported")) == []
    real = client.post("trial", json={"draft": draft(client), "item": row, "real": True}).json()
    assert real["item"]["output"] == {"shipment": f"SHIP-{row['reference']}"}
    assert not (folder / ".maestro").exists()


def test_a_new_registry_file_is_in_the_palette(tmp_path, monkeypatch):
    text = (ROOT / "registry/Orchestrator.StartJob.toml").read_text("utf-8")
    (tmp_path / "new.toml").write_text(text.replace("Orchestrator.StartJob", "Acme.Fax"), "utf-8")
    monkeypatch.setattr(palette, "list_templates", lambda: [read_template(tmp_path / "new.toml")])
    entry = palette.palette()[-1]
    assert '<uipath:type value="Acme.Fax"' in entry["xml"]
    assert "JobArguments" in [field["name"] for field in entry["fields"]]


def test_without_the_pages_the_command_to_install_them_is_given(monkeypatch):
    monkeypatch.setattr(installation.importlib.util, "find_spec", lambda _: None)
    with pytest.raises(NotFound, match=r"pip install .*designer"):
        installation.find_pages()
    from_git = {"url": "https://example.org/q.git", "vcs_info": {"commit_id": "abc"}}
    assert (
        installation.install_command(json.dumps(from_git))
        == 'pip install "git+https://example.org/q.git@abc#subdirectory=designer"'
    )


def test_a_called_diagram_is_checked_as_part_of_its_caller(client, folder):
    performer = folder / "performer.bpmn"
    call = '<bpmn:callActivity id="call" calledElement="called" />'
    call += '<bpmn:sequenceFlow id="on" sourceRef="call" targetRef="per_item_action" />'
    text = performer.read_text().replace('targetRef="per_item_action"', 'targetRef="call"')
    performer.write_text(text.replace("</bpmn:process>", call + "</bpmn:process>"))
    (folder / "called.bpmn").write_text(
        f'''<definitions xmlns="{BPMN}"><process id="called">
          <startEvent id="start" /><manualTask id="step" /><endEvent id="end" />
          <sequenceFlow id="a" sourceRef="start" targetRef="step" />
          <sequenceFlow id="b" sourceRef="step" targetRef="end" />
        </process></definitions>'''
    )
    unsaved = draft(client, '<manualTask id="step"', '<serviceTask id="step"', "called.bpmn")
    checked = client.post("check", json=unsaved).json()
    assert ("missing-handler", "step") in [(each["rule"], each["element"]) for each in checked["findings"]]
    assert (checked["role"], checked["use"]["name"], set(checked["steps"])) == (
        None,
        "orders",
        {"start", "step", "end"},
    )


def straight(process, step):
    return f'''<definitions xmlns="{BPMN}" xmlns:camunda="http://camunda.org/schema/1.0/bpmn"><process id="{process}">
      <startEvent id="start" />{step}<endEvent id="end" />
      <sequenceFlow id="a" sourceRef="start" targetRef="step" />
      <sequenceFlow id="b" sourceRef="step" targetRef="end" />
    </process></definitions>'''


def test_no_table_is_saved_that_a_python_diagram_would_run(client, folder):
    table = """<definitions xmlns="https://www.omg.org/spec/DMN/20191111/MODEL/"><decision id="route" name="Route">
      <decisionTable id="table"><output id="output" name="route" />
        <rule id="rule"><outputEntry id="entry"><text>1</text></outputEntry></rule>
      </decisionTable></decision></definitions>"""
    (folder / "maestro.toml").write_text('[queues.orders]\nperformer = "p.bpmn"\nlanguage = "python"')
    (folder / "p.bpmn").write_text(straight("p", '<businessRuleTask id="step" camunda:decisionRef="route" />'))
    (folder / "tables").mkdir()
    (folder / "tables/route.dmn").write_text(table)
    edited = draft(client, "<text>1", "<text>2", "tables/route.dmn")
    for changed in ({}, {"path": "nearer.dmn", "version": None}):
        assert "is code" in client.post("file", json=edited | changed).json()["message"]
    assert [each.read_text() for each in folder.rglob("*.dmn")] == [table]
    unused = draft(client, 'id="route"', 'id="other"', "tables/route.dmn") | {"path": "other.dmn", "version": None}
    assert client.post("file", json=unused).status_code == 200


def test_a_trial_of_an_edited_diagram_calls_the_process_beside_it(client, folder):
    (folder / "north").mkdir()
    (folder / "north/main.bpmn").write_text(straight("main", '<callActivity id="step" calledElement="tax" />'))
    (folder / "north/tax.bpmn").write_text(straight("tax", '<serviceTask id="step" />'))
    (folder / "tax.bpmn").write_text(straight("tax", '<manualTask id="step" />'))
    edited = draft(client, 'id="main"', 'id="main" name="Edited"', "north/main.bpmn")
    assert client.post("trial", json={"draft": edited}).json()["stubbed"] == ["step/step"]
