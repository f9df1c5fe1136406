"""In Chromium: what a save keeps, and what it refuses to overwrite."""

import os
import re
import shutil
from difflib import ndiff
from pathlib import Path

from lxml import etree

from maestro_queues.designer.interchange import with_layout
from maestro_queues.designer.xml_text import decode
from maestro_queues.diagram.model import MultiInstance
from maestro_queues.diagram.reader import read_diagram
from tests.designer.hands import add, click, expect, field, findings, open_file, save, select, shape, unfold, write

ROOT = Path(__file__).parents[2]
STRIDE = int(os.environ.get("MAESTRO_DESIGNER_STRIDE", "12"))
"""Of the diagrams at hand, one in so many is opened."""
FOREIGN = """<bpmn:extensionElements xmlns:spiffworkflow="http://spiffworkflow.org/bpmn/schema/1.0/core">
        <spiffworkflow:preScript>x = 1 &lt; 2</spiffworkflow:preScript>
        <uipath:novelty colour="red"><uipath:part>text</uipath:part></uipath:novelty>"""


def expenses(folder):
    shutil.copytree(ROOT / "bpmn/expenses", folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*", "__py*"))
    return folder / "performer.bpmn"


def changes(before, after):
    lines = ndiff(before.splitlines(keepends=True), after.splitlines(keepends=True))
    return [line[0] + line[2:].strip() for line in lines if line[0] in "+-"]


def test_an_edit_changes_one_tag_of_any_file_and_a_bare_save_nothing(design, tmp_path):
    folders = [ROOT / "bpmn", ROOT / "patterns", ROOT / "tests/lint/performers", ROOT / "tests/drawing"]
    folders += [Path(corpus).parent for corpus in [os.environ.get("MAESTRO_CORPUS")] if corpus]
    sources = [path for folder in folders for path in sorted(folder.rglob("*.bpmn"))][::STRIDE]
    (tmp_path / "maestro.toml").touch()
    copies = [Path(shutil.copyfile(path, tmp_path / f"{number}-{path.name}")) for number, path in enumerate(sources)]
    with design(tmp_path) as page:
        for path in copies:
            laid_out = with_layout(decode(path.read_bytes()), path.name)
            open_file(page, path.name)
            save(page)
            assert decode(path.read_bytes()) == laid_out, path.name
            write(page, "Name", "Renamed")
            save(page)
            unnamed = (
                re.sub(r"(<(\w+:)?process\b[^>]*?)\s+name=\"[^\"]*\"", r"\1", each)
                for each in (laid_out, decode(path.read_bytes()))
            )
            assert len(set(unnamed)) == 1, path.name
            assert read_diagram(path).process_name == "Renamed", path.name


def test_a_copied_step_keeps_every_extension_and_a_copied_mark_stays_one(design, tmp_path):
    path = expenses(tmp_path)
    opening = '<bpmn:userTask id="review" name="Review the claim">\n      <bpmn:extensionElements>'
    extended = opening.replace('claim">', 'claim" uipath:taskTemplate="t">').replace(
        "<bpmn:extensionElements>", FOREIGN
    )
    path.write_text(before := path.read_text().replace(opening, f"<!-- Ask finance -->\n    {extended}"))
    with design(tmp_path) as page:
        for x, element in ((200, "review"), (400, "set_failed_4")):
            select(page, element)
            page.keyboard.press("Control+c")
            page.locator(".canvas").hover(position={"x": x - 5, "y": 50})
            page.keyboard.press("Control+v")
            page.locator(".canvas").hover(position={"x": x - 2, "y": 50})
            page.locator(".canvas").click(position={"x": x, "y": 50})
        save(page)
    assert [line for line in changes(before, path.read_text()) if line.startswith("-")] == []
    original, copy = etree.parse(path).iter("{*}userTask")
    parts = [
        [(each.tag, each.attrib, (each.text or "").strip()) for each in task[0].iter()] for task in (original, copy)
    ]
    assert parts[0] == parts[1]
    assert copy.get("{http://uipath.org/schema/bpmn}taskTemplate") == "t"
    assert read_diagram(path).nodes["set_failed_5"].mark == "failed"


def test_unsaved_work_survives_a_reload_and_never_overwrites_a_changed_file(design, tmp_path):
    path = expenses(tmp_path)
    before = path.read_text()
    with design(tmp_path) as page:
        select(page, "review")
        field(page, "Name").fill("Look at <b>it</b>")
        page.reload()
        expect(shape(page, "review")).to_contain_text("<b>it</b>")
        expect(page.locator(".bar .state")).to_have_text("Unsaved changes")

        path.write_text(theirs := before.replace("P2D", "P3D"))
        click(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text("has changed on disk")
        with page.expect_download() as download:
            click(page, "Download mine")
        mine = download.value.path().read_text()
        click(page, "Discard mine, and load it")
        expect(shape(page, "review")).to_contain_text("Review")
    assert list(tmp_path.glob("performer*")) == [path]
    assert path.read_text() == theirs
    assert changes(before, mine) == [
        '-<bpmn:userTask id="review" name="Review the claim">',
        '+<bpmn:userTask id="review" name="Look at &lt;b>it&lt;/b>">',
        "+<bpmndi:BPMNLabel />",
    ]


def test_the_panel_sets_what_the_engine_reads(design, tmp_path):
    path = expenses(tmp_path)
    with design(tmp_path) as page:
        write(page, "Add a variable", "limit")
        field(page, "Type of limit").select_option("number")
        write(page, "Default of limit", "500")
        select(page, "per_item_action")
        expect(page.locator(".panel pre")).to_contain_text("@handler('per_item_action'")
        unfold(page, "Inputs")
        write(page, "Add an input", "amount")
        write(page, "Input amount", "=vars.total")

        select(page, "check_policy")
        add(page, "HTTP request", "http_request")
        write(page, "URL", "https://bank.example/check")
        write(page, "Method", "POST")
        field(page, "When a retry or a postponement comes back to it").select_option("once")
        unfold(page, "Loop")
        field(page, "Run it").select_option("sequential")
        write(page, "List", "vars.queueItem.lines")
        unfold(page, "Retries")
        page.get_by_label("Try again when it fails").check()
        write(page, "Times", "5")
        add(page, "On error", "on_error")
        write(page, "Error code", "HttpError")
        add(page, "Postpone", "postpone")
        add(page, "End", "end")
        click(page, "Undo")
        expect(shape(page, "end")).to_have_count(0)
        click(page, "Redo")
        expect(findings(page).get_by_role("heading")).to_contain_text("Proved")
        save(page)

        page.get_by_role("tab", name="Try it").click()
        field(page, "Row of the source").select_option(index=0)
        unfold(page, "Steps: stubbed")
        field(page, "What HTTP request does").select_option("raises")
        field(page, "Value for HTTP request").fill("HttpError")
        click(page, "Run")
        expect(page.locator(".verdict")).to_have_text("Marked postponed")
    diagram = read_diagram(path)
    request, pay = diagram.nodes["http_request"], diagram.nodes["per_item_action"]
    assert [request.setting(name) for name in ("method", "url", "effect")] == [
        "POST",
        "https://bank.example/check",
        "once",
    ]
    assert isinstance(request.loop, MultiInstance)
    assert (request.loop.sequential, request.loop.collection) == (True, "=vars.queueItem.lines")
    assert (request.retry.max_count, diagram.nodes["on_error"].event.code) == ("5", "HttpError")
    assert (pay.behaviour, pay.argument("amount")) == ("handler", "=vars.total")
    assert (diagram.variables["limit"].type, diagram.variables["limit"].default) == ("number", "500")


def test_a_decision_table_is_edited_in_its_own_version_of_dmn(design, tmp_path):
    (tmp_path / "maestro.toml").touch()
    path = tmp_path / "limits.dmn"
    with design(tmp_path) as page:
        click(page, "New diagram")
        field(page, "Kind").select_option("decision")
        field(page, "File name").fill("limits")
        click(page, "Create")
        expect(page.locator(".tjs-table")).to_be_visible()
        path.write_text(before := path.read_text().replace("20191111", "20230324"))
        page.reload()
        page.locator(".add-rule-add").click()
        page.locator("td.input-cell").first.click()
        page.keyboard.type("> 500")
        page.locator("td.output-cell").first.click()
        page.keyboard.type('"review"')
        save(page)
    assert [line for line in changes(before, path.read_text()) if line.startswith("-")] == []
    [rule] = etree.parse(path).iter("{https://www.omg.org/spec/DMN/20230324/MODEL/}rule")
    assert [each.text for each in rule.iter("{*}text")] == ["> 500", '"review"']
