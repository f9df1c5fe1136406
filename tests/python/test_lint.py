"""The validator reads Python, and never runs it."""

import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import UUID

import pytest

from maestro_queues.designer.python_files import refuse_python
from maestro_queues.diagram.reader import parse_diagram
from maestro_queues.engine.python.values import live, stored
from maestro_queues.errors import Invalid
from maestro_queues.expressions.python_usage import read_python
from maestro_queues.lint.checking import lint_diagram
from maestro_queues.lint.files import lint_paths
from maestro_queues.project.folder import load_project
from maestro_queues.testing.staging import stage
from tests.engine.diagrams import boundary, error, flow, gateway, node, subprocess, tag
from tests.python.diagrams import each, operator, process, reads, script, spiff
from tests.python.test_in_queues import performer


def findings(source, language="python"):
    found = lint_diagram(parse_diagram(source, language=language), "performer")
    return {each.rule: each.message for each in found if each.rule != "unhandled-failure"}


def errors(source):
    found = lint_diagram(parse_diagram(source, language="python"), "performer")
    return {each.rule for each in found if each.severity == "error"}


def write_project(folder, diagram, settings='language = "python"', **files):
    (folder / "maestro.toml").write_text(f'[queues.work]\nperformer = "p.bpmn"\n{settings}')
    for name, source in {"p": diagram, **files}.items():
        (folder / f"{name}.bpmn").write_bytes(source)


@pytest.mark.parametrize(
    ("text", "read", "compared"),
    [
        ("order['lines'][0].total > limit", {"order.lines.0.total", "limit"}, set()),
        ("itemOutcome.upper() in ('FAILURE', 'DEFER')", {"itemOutcome"}, {"failure", "defer"}),
        ("locals().get('itemOutcome', 'success') != 'defer'", {"itemOutcome"}, {"defer"}),
        ("any(row.get('n') > top for row in rows)", {"top", "rows"}, set()),
        ("note == 'itemOutcome'  # and total", {"note"}, {"itemOutcome"}),
    ],
)
def test_an_expression_knows_what_it_reads_and_compares(text, read, compared):
    usage = read_python(text, script=False).usage
    assert {".".join(map(str, path[1:])) for path in usage.reads} == read
    assert {word for _, word in usage.compares} == compared


@pytest.mark.parametrize(
    ("source", "acts"),
    [
        ("total = round(sum(row['n'] for row in rows), 2)\nname = name.strip().title()", None),
        ("import re, json\nfrom decimal import Decimal\nx = Decimal(re.sub('a', '', json.dumps(1))).quantize(1)", None),
        ("def twice(n):\n    return n * 2\nx = twice(1)", None),
        ("import requests", "imports requests"),
        ("from os import remove", "imports os"),
        ("list(map(open, names))", "uses open"),
        ("pay(1)", "calls pay"),
        ("bank.transfer(1)", "calls transfer"),
        ("x = __import__('os')", "calls __import__"),
    ],
)
def test_a_script_may_act_unless_it_surely_only_computes(source, acts):
    assert read_python(source, script=True).acts == acts


def test_values_keep_their_types_through_json():
    value = {
        "when": [date(2026, 1, 2), datetime(2026, 1, 2, 3, tzinfo=UTC), timedelta(hours=1, microseconds=5)],
        7: (Decimal("1.10"), UUID(int=1), {1, 2}, "2026-01-02"),
    }
    saved = json.loads(json.dumps(stored("x", value)))
    assert live(saved, "x") == value
    assert live(saved | {"x": "a handler's"}, "x") == "a handler's"
    assert stored("x", {"plain": [1]}) == {"x": {"plain": [1]}}


def test_lint_runs_nothing_and_try_runs_it_only_when_told(cli, tmp_path):
    touch = f"open({str(tmp_path / 'ran')!r}, 'w').close()"
    work = script("work", touch, spiff(preScript=touch), each(count=f"{touch} or 1"))
    (tmp_path / "p.bpmn").write_bytes(performer("work", work))
    assert cli("lint", "p.bpmn", "--language", "python", cwd=tmp_path).returncode == 0
    assert cli("try", "p.bpmn", "--item", "{}", cwd=tmp_path).returncode == 2
    assert not (tmp_path / "ran").exists()
    done = cli("try", "p.bpmn", "--item", "{}", "--language", "python", "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["item"]["status"] == "successful" and (tmp_path / "ran").exists()


def test_no_draft_of_a_python_diagram_is_run_or_saved(tmp_path):
    called = process("start > end").replace(b'"Process"', b'"Called"')
    calling = performer("call", node("callActivity", "call", calledElement="Called"))
    write_project(tmp_path, calling, called=called, other=process("start > end"))
    with pytest.raises(Invalid, match="is code"):
        stage(tmp_path / "p.bpmn", source=calling)
    project = load_project(tmp_path)
    refuse_python(project, project.root / "other.bpmn", process("start > end"))
    for name in ("p", "called"):
        with pytest.raises(Invalid, match="is code"):
            refuse_python(project, project.root / f"{name}.bpmn", called)
    (tmp_path / "called.bpmn").unlink()
    with pytest.raises(Invalid, match="is code"):
        refuse_python(project, project.root / "new.bpmn", called)


def marks_if(test, *, between="", parts=()):
    """It marks once only if the second gateway finds the opposite of the first."""
    return process(
        "start > get > first > set_successful",
        f"first > {between}second" if between else "first > second",
        gateway("exclusive", "first", default=between.partition(" ")[0] or "second"),
        gateway("exclusive", "second", default="end"),
        flow("second", "set_failed", test),
        "second > end",
        "set_failed > end",
        "set_successful > end",
        *parts,
    ).replace(
        b'targetRef="set_successful"/>',
        b'targetRef="set_successful"><conditionExpression>n &gt; 5</conditionExpression></sequenceFlow>',
    )


@pytest.mark.parametrize(
    ("test", "between", "proved"),
    [
        ("n <= 5", None, True),
        ("not 5 < n", None, True),
        ("n < 5", None, False),
        ("n <= 5", script("step", "other = 1"), True),
        ("n <= 5", script("step", "n += 1"), False),
        ("n <= 5", script("step", "pass", spiff(postScript="n = 9")), False),
        ("n <= 5", script("step", "globals()['n'] = 9"), False),
    ],
)
def test_the_proof_follows_conditions_and_what_scripts_change(test, between, proved):
    source = marks_if(test, between="step > ", parts=[between]) if between else marks_if(test)
    assert errors(source) == (set() if proved else {"unmarked-path"})


def test_the_proof_does_not_carry_a_cut_short_subprocess_s_variables_out_of_it():
    inner = subprocess(
        "inner",
        "start_inner > set > test > end_inner",
        script("set", "n = queueItem['n']"),
        gateway("exclusive", "test", default="end_inner"),
        flow("test", "end_big", "n > 5"),
        node("endEvent", "end_big", error("Big")),
    )
    source = process(
        "start > zero > inner > set_successful > end",
        script("zero", "n = 0"),
        inner,
        boundary("big", "inner", error("Big")),
        "big > again > end",
        gateway("exclusive", "again", default="end"),
        flow("again", "set_failed", "n > 5"),
        "set_failed > end",
    )
    assert "unmarked-path" in errors(source)


FORM = tag("s:properties", tag("s:property", name="formJsonSchemaFilename", value="form.json"))
MISSPELT = tag("s:serviceTaskOperator", tag("s:parameters", tag("s:parameter", id="a", valeu="1")), id="erp/Post")


@pytest.mark.parametrize(
    ("work", "rule", "words"),
    [
        (script("work", "x = = 1"), "bad-expression", "not valid Python"),
        (script("work", "x = 1\nreturn x"), "bad-expression", "on its line 2"),
        (script("work", "x = " + "(" * 500 + ")" * 500), "bad-expression", "The script"),
        (operator("work", "erp/Post", a="(x := 1)"), "assigning-expression", "assigns"),
        (script("work", "# effect: onec\npay()"), "unsupported-element", "idempotent or once"),
        (node("serviceTask", "work", spiff(MISSPELT)), "unsupported-element", "valeu"),
        (script("work", "", reads("nothing")), "unsupported-element", "no data object"),
        (
            node("serviceTask", "work", spiff(preScript="pay()"), name="Set failed"),
            "unsupported-element",
            "only compute",
        ),
        (node("userTask", "work", spiff(FORM)), "bad-payload", "form.json"),
    ],
)
def test_what_cannot_run_is_named(work, rule, words):
    assert words in findings(performer("work", work))[rule]


def test_conditions_are_checked_as_in_the_other_languages():
    source = performer("work", script("work", "total = 1"))
    assert findings(source) == {}
    assert '"failure"' in findings(source.replace(b"'failure'", b"'failed'"))["misspelt-outcome"]
    assert "'total'" in findings(source.replace(b"itemOutcome == 'defer'", b"totl"))["undeclared-variable"]
    assert "bad-expression" in findings(source, "maestro")


@pytest.mark.parametrize(("source", "found"), [("pay()", True), ("# effect: once\npay()", False), ("x = 1", False)])
def test_a_script_that_a_retry_would_repeat_is_found(tmp_path, source, found):
    diagram = performer("pay > confirm", script("pay", source), script("confirm", "y = 1 / queueItem['n']"))
    write_project(tmp_path, diagram, 'language = "python"\nmax_retries = 1')
    rules = {each.rule for checked in lint_paths([tmp_path]) for each in checked.findings if each.severity == "error"}
    assert rules == ({"repeated-effect"} if found else set())


def test_a_pre_script_that_acts_is_found_even_on_the_last_step(tmp_path):
    diagram = performer("work", script("work", "y = 1 / queueItem['n']", spiff(preScript="pay()")))
    write_project(tmp_path, diagram, 'language = "python"\nmax_retries = 1')
    assert any(
        "pre-script calls pay" in each.message for checked in lint_paths([tmp_path]) for each in checked.findings
    )
