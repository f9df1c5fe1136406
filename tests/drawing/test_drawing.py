import os
import re
from pathlib import Path
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from maestro_queues.diagram.reader import parse_diagram, read_diagram
from maestro_queues.drawing import labels
from maestro_queues.drawing.figure import draw
from maestro_queues.drawing.overlay import Count, Overlay
from tests.engine.diagrams import gateway, process, subprocess

ROOT = Path(__file__).parents[2]
NOTATION = Path(__file__).with_name("notation.bpmn").read_text(encoding="utf-8")
HOSTILE = '<img src=x onerror="alert(1)">&'


def drawn(overlay=None, source=NOTATION):
    source = source if isinstance(source, bytes) else source.encode()
    return etree.fromstring(str(draw(parse_diagram(source, "test.bpmn"), overlay)))


def element(tree, id):
    (found,) = tree.xpath("//*[@data-element=$id]", id=id)
    return found


def classes(tree, id):
    return [each.get("class") for each in element(tree, id).iterdescendants() if each.get("class")]


def assert_complete(path):
    diagram = read_diagram(path)
    tree = etree.fromstring(str(draw(diagram)))
    assert set(diagram.nodes) <= set(tree.xpath("//@data-element")), path
    assert set(diagram.layout.edges) & set(diagram.flows) <= set(tree.xpath("//@data-element")), path
    for svg in tree.iter("svg"):
        left, top, width, height = map(float, svg.get("viewBox").split())
        for id in set(svg.xpath(".//@data-element")) & set(diagram.layout.shapes):
            box = diagram.layout.shapes[id].bounds
            assert left < box.x < box.x + box.width < left + width and top < box.y < box.y + box.height < top + height


@pytest.mark.parametrize("folder", ["bpmn", "patterns"])
def test_every_element_of_our_diagrams_is_inside_the_picture(folder):
    paths = list((ROOT / folder).rglob("*.bpmn"))
    assert paths
    for path in paths:
        assert_complete(path)


@pytest.mark.skipif(not os.environ.get("MAESTRO_CORPUS"), reason="MAESTRO_CORPUS is not set")
def test_every_element_of_real_maestro_files_is_drawn_or_listed():
    paths = list(Path(os.environ["MAESTRO_CORPUS"]).rglob("*.bpmn"))
    assert paths
    for path in paths:
        assert_complete(path)


def test_notation_tells_kinds_apart():
    tree = drawn()
    assert classes(tree, "late")[:2] == ["outline dashed", "line dashed"]
    assert classes(tree, "broken") == ["outline", "line", "hollow"]
    assert classes(tree, "stop") == ["outline thick", "solid"]
    assert "solid" in classes(tree, "tell") and "solid" not in classes(tree, "start")
    assert classes(tree, "call")[0] == "outline thick"
    assert classes(tree, "net")[0] == "outline dotted"
    assert classes(tree, "to_check") == ["line", "solid"]
    assert classes(tree, "otherwise") == ["line", "solid", "line"]
    assert classes(tree, "if_heavy") == ["line", "solid", "hollow"]
    assert classes(tree, "payment")[0] == "line dashed"
    kinds = ["any", "all", "first", "complex", "check", "weigh", "hand", "send", "receive", "rule", "pack"]
    assert len({tuple(element(tree, id).xpath(".//@d | .//path/@class")) for id in kinds}) == len(kinds)
    assert {"Shop", "Warehouse", "The bank", "Ledger", "Goods", "freight"} <= set(tree.xpath("//tspan/text()"))


def test_a_run_lights_its_path_and_fades_the_rest():
    tree = drawn(Overlay(path=["start", "check", "gone"], flows={"to_check"}, waiting={"check": "For a person"}))
    states = {id: element(tree, id).get("class") for id in ("start", "to_check", "check", "otherwise", "any")}
    assert list(states.values()) == ["node taken", "flow taken", "node waiting", "flow untouched", "node untouched"]
    assert element(tree, "check").findtext("title").endswith("(user task): waiting here. For a person")


def test_a_failure_inside_a_collapsed_subprocess_shows_on_its_box_and_its_own_plane():
    tree = drawn(Overlay(failed={"weigh": "Too heavy"}))
    assert len(tree.findall("svg")) == 2
    assert element(tree, "pack").get("class") == element(tree, "weigh").get("class") == "node failed"


def test_a_step_that_is_not_drawn_is_listed_once_a_run_reaches_it():
    assert not drawn().xpath("//li")
    assert element(drawn(Overlay(path=["caught"])), "caught").tag == "li"


def test_counts_are_shortened_and_zeroes_left_out():
    counts = [Count(number=45_678, kind="passed"), Count(number=0, kind="waiting"), Count(number=3, kind="failed")]
    tree = drawn(Overlay(counts={"check": counts}))
    assert tree.xpath("//*[@data-counts='check']//text/text()") == ["45k", "3"]
    assert "45,678 passed, 3 failed" in element(tree, "check").findtext("title")


def test_no_layout_gives_the_steps_in_flow_order():
    inner = subprocess("inner", "start_in > end_in")
    source = process(
        "join > end", "start > split > a > join", "split > inner > join", inner, gateway("parallel", "split")
    )
    tree = drawn(Overlay(path=["start"], failed={"a": HOSTILE}), source)
    assert tree.xpath("//li/@data-element") == ["start", "split", "a", "inner", "start_in", "end_in", "join", "end"]
    assert element(tree, "a").findtext("em") == f"failed here. {HOSTILE}"


def test_markup_in_names_ids_and_notes_stays_text():
    written = escape(HOSTILE, {'"': "&quot;"})
    source = re.sub(r' name="[^"]*"', f' name="{written}"', NOTATION).replace('"hand"', f'"{written}"')
    tree = drawn(Overlay(failed={HOSTILE: HOSTILE}), source.replace("Heavy parcels", written))
    assert not tree.xpath("//img | //@onerror | //@style")
    assert element(tree, HOSTILE).findtext("title") == f"{HOSTILE} (manual task): failed here. {HOSTILE}"


@pytest.mark.parametrize("coordinate", ["0", "-5", "NaN", "wide", "1e308", "-1e308"])
def test_bad_coordinates_spoil_only_the_picture(coordinate):
    tree = drawn(source=re.sub(r'\b(x|y|width|height)="\d+"', rf'\1="{coordinate}"', NOTATION))
    assert element(tree, "check") is not None


@given(st.text("aW i_注\n", max_size=120), st.integers(30, 200))
def test_wrapping_keeps_every_letter_within_the_width(text, width):
    lines = labels.wrap(text, width, 200)
    assert "".join("".join(lines).split()) == "".join(text.split())
    assert all(labels.width_of(line) <= width + 1e-6 for line in lines)


def test_text_that_does_not_fit_ends_in_an_ellipsis():
    assert labels.wrap("Check the order against the limit", 90, 1) == ["Check the ord…"]


@pytest.mark.parametrize(("width", "is_shown"), [(100, False), (600, True)])
def test_a_subprocess_that_does_not_say_shows_its_contents_only_if_they_lie_within_it(width, is_shown):
    boxes = {"sub": (0, width), "start_2": (30, 36), "inner": (200, 100)}
    shapes = "".join(
        f'<BPMNShape bpmnElement="{id}"><Bounds x="{x}" y="0" width="{size}" height="80"/></BPMNShape>'
        for id, (x, size) in boxes.items()
    )
    source = process("start > sub", subprocess("sub", "start_2 > inner"))
    tree = drawn(source=source.replace(b"</definitions>", f"<BPMNPlane>{shapes}</BPMNPlane></definitions>".encode()))
    assert ["start_2" in (ids := tree.xpath("//@data-element")), "inner" in ids] == [is_shown, is_shown]
