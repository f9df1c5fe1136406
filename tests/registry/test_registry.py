import json
import re
import tomllib
from pathlib import Path

import jsonschema
import pytest
from lxml import etree

from maestro_queues.bundled import bundled
from maestro_queues.errors import MaestroError, NotFound
from maestro_queues.patterns import load_pattern
from maestro_queues.project import load_project
from maestro_queues.registry import fill_template, get_template, list_templates, search_templates
from maestro_queues.registry.catalog import BareNode

ADD = "Orchestrator.CreateQueueItem"
AWKWARD = 'R&D <"é"> {id} ]]>'


def parse(node):
    return etree.fromstring(f'<x xmlns:bpmn="b" xmlns:uipath="u">{node}</x>')[0]


@pytest.fixture
def project(tmp_path):
    (tmp_path / "maestro.toml").write_text(f"[queues.orders]\n[queues.'{AWKWARD}']\n[queues.'=1+1']", encoding="utf-8")
    return load_project(tmp_path)


@pytest.mark.parametrize("template", list_templates(), ids=lambda template: template.type)
def test_each_file_obeys_the_schema_and_describes_its_own_xml(template):
    schema = json.loads((bundled("registry") / "template.schema.json").read_bytes())
    jsonschema.validate(tomllib.loads((bundled("registry") / f"{template.type}.toml").read_text("utf-8")), schema)
    node = parse(template.xml)
    assert node.tag == f"{{b}}{template.elements[0]}"
    wrapper = node.find(f".//{{u}}{template.tag}")
    assert {row.get("name") for row in wrapper.iter("{u}input")} <= {field.name for field in template.fields}
    assert [row.get("source") for row in wrapper.iter("{u}output")] == (
        [template.output.source] if template.output else []
    )
    assert set(template.defaults) <= set(template.slots)


def test_a_type_is_found_without_its_prefix_or_its_case():
    assert get_template("createandwaitforqueueitem").type == "Orchestrator.CreateAndWaitForQueueItem"
    with pytest.raises(NotFound, match=f"Did you mean '{ADD}'"):
        get_template("Orchestrator.CreateQueItem")


def test_search_needs_every_word():
    assert [each.type for each in search_templates("QUEUE wait")] == ["Orchestrator.CreateAndWaitForQueueItem"]
    assert [each.type for each in search_templates("approval")] == ["Actions.HITL"]


@pytest.mark.parametrize(
    ("type", "drawing"),
    [
        ("Orchestrator.QueueTrigger", "<bpmn:startEvent"),
        ("Orchestrator.GetTransactionItem", "<bpmn:startEvent"),
        ("Orchestrator.SetQueueItemStatus", 'id="set_successful"'),
        ("Orchestrator.SetTransactionStatus", 'id="set_failed"'),
        ("Orchestrator.PostponeTransactionItem", 'id="postpone"'),
        ("set_failed", 'id="set_failed"'),
        *((type, "bare") for type in load_pattern().invented_types),
    ],
)
def test_a_trigger_or_a_mark_is_explained(type, drawing):
    with pytest.raises(BareNode, match=drawing):
        get_template(type)


@pytest.mark.parametrize(("queue", "written"), [(AWKWARD, AWKWARD), ("=1+1", '="=1+1"')])
def test_filled_text_stays_text(project, queue, written):
    node = parse(fill_template(get_template(ADD), {"queueName": queue, "name": f"{AWKWARD}\n\t{{varId}}"}, project))
    assert node.get("name") == f"{AWKWARD}\n\t{{varId}}"
    assert node.find(".//{u}input").get("value") == written


@pytest.mark.parametrize(
    ("type", "slots", "cause"),
    [
        (ADD, {"queueName": "order"}, "no queue 'order'. Did you mean 'orders'"),
        (ADD, {"id": "add"}, "needs a value for: queueName"),
        (ADD, {"queueName": "orders", "id": "two words"}, "cannot be the id"),
        (ADD, {"queueName": "orders", "name": "\x07"}, "control character"),
        (ADD, {"queueName": "orders", "nam": "x"}, "Did you mean 'name'"),
        ("Actions.HITL", {"queueName": "orders"}, "names no queue"),
    ],
)
def test_a_bad_slot_is_refused(project, type, slots, cause):
    with pytest.raises(MaestroError, match=cause):
        fill_template(get_template(type), slots, project)


def test_json_has_the_shape_of_uipaths_own(cli):
    listed = json.loads(cli("registry", "list", "--json").stdout)
    assert (listed["Result"], listed["Code"]) == ("Success", "RegistryListSuccess")
    assert set(listed["Data"]) == {"ExtensionTypes", "Connectors", "Processes", "ProcessesByType"}
    row = next(row for row in listed["Data"]["ExtensionTypes"] if row["ExtensionType"] == ADD)
    assert (row["BpmnElement"], row["RequiresDiscovery"]) == ("bpmn:sendTask", "Yes")

    found = json.loads(cli("registry", "search", "nothing-like-it", "--json").stdout)
    assert (found["Code"], found["Data"]["ExtensionTypes"]) == ("RegistrySearchSuccess", [])

    got = json.loads(cli("registry", "get", ADD, "--json").stdout)["Data"]["ExtensionType"]
    assert (got["RequiresDiscovery"], got["InputName"], got["InputTarget"]) == (True, "ItemData", "body")
    slots = {"id", "name", "queueName", "folderPath", "varId", "incomingEdge", "outgoingEdge"}
    assert set(re.findall(r"\{(\w+)\}", got["XmlTemplate"])) == slots

    refused = cli("registry", "get", "Orchestrator.QueueTrigger", "--json")
    assert (refused.returncode, json.loads(refused.stdout)["Result"]) == (2, "Failure")


def test_the_commands_in_the_docs_print_what_they_show(cli, project):
    page = (Path(__file__).parents[2] / "docs/reference/registry.md").read_text(encoding="utf-8")
    examples = re.findall(r"```console\n\$ maestro-queues (.+?)\n(.*?)```", page, re.DOTALL)
    assert len(examples) == 2
    for command, shown in examples:
        assert cli(*command.split(), cwd=project.root).stdout == shown
    (program,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    names = {}
    exec(program.replace('"."', repr(str(project.root))), names)
    assert parse(names["node"]).get("id") == "bulk_add"
