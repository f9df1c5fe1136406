"""Edits are made in the text as its author wrote it, and layouts are added in the same way."""

import copy
import random
from itertools import combinations
from pathlib import Path

import pytest
from lxml import etree

from maestro_queues.designer.interchange import with_layout
from maestro_queues.designer.merging import merge
from maestro_queues.designer.xml_text import decode, encode, parse_tags
from maestro_queues.diagram.reader import parse_diagram
from maestro_queues.errors import Invalid
from tests.engine.performers import varied_performer

ROOT = Path(__file__).parents[2]
WRITTEN = """<?xml version="1.0"?>
<!-- Keep me -->
<a xmlns="urn:a">
\t<b  name='é > x'   id="1"/>
\t<unknown/>
\t<c id="2"><![CDATA[old]]></c>
</a>
"""
BASELINE = '<a xmlns="urn:a"><b id="1" name="é &gt; x"/><c id="2">old</c></a>'


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("edit", "change"),
    [
        (("old", "old"), ("old", "old")),
        (("é &gt; x", "say &quot;hi&quot;"), ("'é > x'", "'say \"hi\"'")),
        ((' name="é &gt; x"', ' new="1"'), ("  name='é > x'   id=\"1\"", '   id="1" new="1"')),
        (("old", "a]]&gt;b"), ("old", "a]]]]><![CDATA[>b")),
        (('<c id="2">old</c>', ""), ('\n\t<c id="2"><![CDATA[old]]></c>', "")),
        (("<c ", "<d/><c "), ("\n\t<unknown", "\n\t<d />\n\t<unknown")),
        (('x"/>', 'x"><d/></b>'), ('id="1"/>', 'id="1">\n\t\t<d />\n\t</b>')),
    ],
)
def test_only_the_edit_is_made(edit, change, newline):
    merged = merge(WRITTEN.replace("\n", newline), BASELINE, BASELINE.replace(*edit))
    assert merged == WRITTEN.replace(*change).replace("\n", newline)


def test_a_new_prefix_is_declared():
    edited = BASELINE.replace("<a ", '<a xmlns:u="urn:u" xmlns:unused="urn:x" ').replace("</a>", "<u:e/></a>")
    merged = merge(WRITTEN, BASELINE, edited)
    assert etree.fromstring(merged.encode())[-1].tag == "{urn:u}e"
    assert "unused" not in merged


def test_rows_follow_their_new_order_and_flows_keep_theirs():
    rows, flows = ['<output name="x"/>', '<output name="y"/>'], ['<flow id="x"/>', '<flow id="y"/>']
    before = f"<a>{''.join(rows + flows)}</a>"
    merged = etree.fromstring(merge(before, before, f"<a>{''.join(rows[::-1] + flows[::-1])}</a>"))
    assert [each.get("name") or each.get("id") for each in merged] == ["y", "x", "x", "y"]


def test_any_edits_give_the_edited_diagram():
    written = (ROOT / "bpmn/expenses/performer.bpmn").read_text("utf-8")
    root = etree.fromstring(written.encode())
    for seed in range(25):
        dice, edited = random.Random(seed), copy.deepcopy(root)
        for number in range(8):
            element, text = dice.choice(list(edited.iter())[1:]), dice.choice(["", "x", "<&>'\"\n\t€]]>"])
            match dice.randrange(4):
                case 0:
                    element.getparent().remove(element)
                case 1:
                    element.set(dice.choice(["name", "value"]), text)
                case 2 if not len(element):
                    element.text = text
                case _:
                    element.addnext(etree.Element(element.tag, id=f"new_{number}"))
        before, after = (etree.tostring(each, encoding="unicode") for each in (root, edited))
        assert parse_tags(merge(written, before, after).encode()).meaning == parse_tags(after.encode()).meaning, seed


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "iso-8859-1"])
def test_a_file_keeps_its_encoding_while_that_can_hold_it(encoding):
    source = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?><a name="é"/>'.encode(encoding)
    assert encode(decode(source)) == source
    assert etree.fromstring(encode(merge(decode(source), "<a/>", "<a>€</a>"))).text == "€"


@pytest.mark.parametrize("text", ['<!DOCTYPE a [<!ENTITY b "c">]><a/>', "<a>\x01</a>", "<a>" * 500])
def test_what_is_not_plain_xml_is_refused(text):
    with pytest.raises(Invalid):
        merge("<a/>", "<a/>", text)


def test_a_diagram_with_no_layout_gets_one_in_which_no_steps_overlap():
    for seed in range(30):
        source = varied_performer(seed)
        text = with_layout(source.decode(), "generated")
        diagram, before = parse_diagram(text.encode()), parse_diagram(source)
        assert (diagram.layout.shapes.keys(), diagram.layout.edges.keys()) == (before.nodes.keys(), before.flows.keys())
        assert parse_tags(text.encode()).meaning[-1][:-1] == parse_tags(source).meaning[-1]
        assert with_layout(text, "generated") == text
        steps = [node for node in diagram.nodes.values() if not node.attached_to]
        for pair in (pair for pair in combinations(steps, 2) if pair[0].scope == pair[1].scope):
            a, b = (diagram.layout.shapes[node.id].bounds for node in pair)
            assert a.x + a.width < b.x or b.x + b.width < a.x or a.y + a.height < b.y or b.y + b.height < a.y


def test_a_node_that_was_pasted_into_the_file_gets_a_shape():
    written = (ROOT / "bpmn/invoices/performer.bpmn").read_text("utf-8")
    pasted = '<bpmn:task id="new"/><bpmn:sequenceFlow id="to_new" sourceRef="start" targetRef="new"/></bpmn:process>'
    layout = parse_diagram(with_layout(written.replace("</bpmn:process>", pasted), "pasted").encode()).layout
    assert layout.shapes.items() >= parse_diagram(written.encode()).layout.shapes.items()
    assert "new" in layout.shapes
    assert "to_new" in layout.edges
