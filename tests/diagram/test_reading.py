import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from maestro_queues.diagram.document import MAX_BYTES, DiagramError
from maestro_queues.diagram.model import Behaviour, Retry
from maestro_queues.diagram.obstacles import problems
from maestro_queues.diagram.reader import parse_diagram, read_diagram
from maestro_queues.diagram.timers import parse_timer, retry_schedule
from maestro_queues.times import BadTime
from tests.engine import diagrams as d

ROOT = Path(__file__).parents[2]
TEXT = (ROOT / "tests/lint/performers/ok__canonical.bpmn").read_text(encoding="utf-8").replace("Per item", "Lançar")


def outline(source):
    diagram = parse_diagram(source)
    nodes = [(node.id, node.name, node.line, node.behaviour, node.mark) for node in diagram.nodes.values()]
    return nodes, diagram.flows, diagram.variables


def node_of(element):
    return parse_diagram(d.process(element)).nodes[element.id]


@pytest.mark.parametrize(
    "source",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("UTF-8", "UTF-16").encode("utf-16"),
        ("\ufeff" + TEXT).encode("utf-16-be"),
        TEXT.replace("UTF-8", "windows-1252").encode("cp1252"),
        TEXT.replace("\n", "\r\n").encode(),
        re.sub(r"\bbpmn(?=[:=])", "semantic", re.sub(r"\buipath(?=[:=])", "u", TEXT)).encode(),
        TEXT.replace("xmlns:bpmn", "xmlns").replace("bpmn:", "").encode(),
        TEXT.replace("bpmn:serviceTask", "bpmn:ServiceTask").encode(),
        TEXT.replace(" == ", "<!-- is --> == ").encode(),
    ],
    ids=["bom", "utf-16", "declared", "big-endian", "ansi", "crlf", "prefixes", "no prefix", "capitals", "comment"],
)
def test_a_file_reads_the_same_however_it_was_saved(source):
    assert outline(source) == outline(TEXT.encode())


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (b" \n", "is empty"),
        (TEXT[:900].encode(), "not well-formed"),
        (TEXT.replace("UTF-8", "UTF-16").encode(), "encoding it declares"),
        (b"<html/>", "not BPMN 2.0"),
        (b'<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL"/>', "holds no process"),
        (b'<!DOCTYPE a [<!ENTITY x "y">]><a>&x;</a>', "DOCTYPE"),
        ('<!DOCTYPE a [<!ENTITY x "y">]><a>&x;</a>'.encode("utf-16"), "DOCTYPE"),
        (b"<a>" * 5000, "not well-formed"),
        (b" " * (MAX_BYTES + 1), "larger than 10 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_says_why(source, reason):
    with pytest.raises(DiagramError, match=rf"^p\.bpmn.*{reason}"):
        parse_diagram(source, "p.bpmn")


def test_an_entity_never_reads_a_file(tmp_path):
    (tmp_path / "note").write_text("private")
    source = TEXT.replace("?>", f'?><!DOCTYPE d [<!ENTITY x SYSTEM "{(tmp_path / "note").as_uri()}">]>', 1)
    with pytest.raises(DiagramError, match="DOCTYPE"):
        parse_diagram(source.replace("failure", "&x;").encode())


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(DiagramError, match="no such file"):
        read_diagram(tmp_path / "gone.bpmn")
    with pytest.raises(DiagramError, match="cannot be read"):
        read_diagram(tmp_path)


@pytest.mark.parametrize(
    ("element", "mark"),
    [
        (d.node("serviceTask", "setFailed"), "failed"),
        (d.node("serviceTask", "set_failed_2"), "failed"),
        (d.node("serviceTask", "Activity_1", name="Set\nSuccessful (3)"), "successful"),
        (d.node("serviceTask", "POSTPONE", name="Try tomorrow"), "postponed"),
        (d.node("sendTask", "a", d.typed("Orchestrator.PostponeTransactionItem")), "postponed"),
        (
            d.node("task", "a", d.typed("Orchestrator.SetTransactionStatus", inputs={"b": {"status": "Failed"}})),
            "failed",
        ),
        (d.node("serviceTask", "postpone_payment"), None),
        (d.node("userTask", "postpone"), None),
        (d.job("set_failed"), None),
    ],
)
def test_marks(element, mark):
    node = node_of(element)
    assert (node.behaviour is Behaviour.MARK, node.mark) == (mark is not None, mark)


@pytest.mark.parametrize(
    ("element", "behaviour"),
    [
        (d.node("callActivity", "a"), "handler"),
        (d.job("a"), "handler"),
        (d.node("serviceTask", "a", name="Bulk add"), "add"),
        (d.assign("a", x="1"), "assign"),
        (d.script("a", "return 1"), "script"),
        (d.node("serviceTask", "a", d.typed("Intsvc.HttpExecution")), "http"),
        (d.node("startEvent", "a", d.message("Go")), "start"),
        (d.catch("a", d.typed("Maestro.ReceiveMessageEvent", wrapper="event")), "await_message"),
        (d.node("endEvent", "a", d.message("Done")), "send_message"),
        (d.catch("a", d.message("Go"), d.timer("PT1S")), "catch_event"),
        (d.catch("a", d.message("Go"), d.link("On")), "unsupported"),
        (d.node("serviceTask", "set_successful", name="Set failed"), "unsupported"),
    ],
)
def test_behaviours(element, behaviour):
    assert node_of(element).behaviour == behaviour


def test_errors_go_outward_and_to_the_specific_handler_first():
    inner = d.event_subprocess("inner", d.error("A"), "start_inner > alert")
    diagram = parse_diagram(
        d.process(
            d.subprocess("sub", "start_sub > work", d.boundary("own", "work", d.error("B")), inner),
            d.boundary("any", "sub", d.error()),
            d.boundary("on_c", "sub", d.error("C")),
        )
    )
    assert [diagram.error_handler("work", code).id for code in "BACD"] == ["own", "start_inner", "on_c", "any"]
    assert diagram.error_handler("alert", "A").id == "any"
    assert diagram.error_handler("any", "A") is None


def test_the_executable_process_runs_and_the_other_pools_are_drawn():
    def with_second(flag):
        second = f'<bpmn:process id="ERP" isExecutable="{flag}"><bpmn:task id="t"/></bpmn:process>'
        return parse_diagram(TEXT.replace("<bpmn:process ", second + "<bpmn:process ").encode())

    drawn = with_second("false")
    assert (drawn.process_id, list(drawn.other_nodes), problems(drawn)) == ("Performer", ["t"], [])
    assert any("could be the one to run" in problem.message for problem in problems(with_second("true")))


def test_layout():
    diagram = read_diagram(ROOT / "bpmn/expenses/performer.bpmn")
    assert diagram.nodes.keys() <= diagram.layout.shapes.keys()
    assert all(len(diagram.layout.edges[flow].waypoints) > 1 for flow in diagram.flows)
    pools = read_diagram(ROOT / "tests/lint/performers/ok__pool_collaboration.bpmn").layout
    assert (len(pools.pools), [each.target for each in pools.connectors]) == (2, ["start"])


def test_timers():
    now = datetime(2026, 7, 10, tzinfo=UTC)
    assert parse_timer("duration", " P1DT30M ").first_due(now) == now + timedelta(days=1, minutes=30)
    assert (parse_timer("cycle", "R3/PT1H").repeats, parse_timer("cycle", "R/PT1H").repeats) == (3, None)
    assert parse_timer("cycle", "R/2027-01-01T00:00Z/P1D").first_due(now).year == 2027


@pytest.mark.parametrize("text", ["", "5m", "P", "PT", "P1M", "-PT5S", "R3/PT1H", "P99999999999999D"])
def test_bad_durations(text):
    with pytest.raises(BadTime):
        parse_timer("duration", text)


def test_a_retrys_delay_grows_up_to_its_limit():
    schedule = retry_schedule(Retry(max_count="9", backoff="PT2S", exponential=True, base="3", max_duration="PT1M"))
    assert [schedule.delay(retry).total_seconds() for retry in (1, 2, 5, 5000)] == [2, 6, 60, 60]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_lines_are_counted_whatever_ends_them(line_end):
    diagram = parse_diagram(d.process("start > work").replace(b"\n", line_end))
    assert [node.line for node in diagram.nodes.values()] == [4, 5]
