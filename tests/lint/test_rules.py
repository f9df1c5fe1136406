import csv
import json
import os
from contextlib import nullcontext
from pathlib import Path

import pytest

from maestro_queues.diagram.reader import parse_diagram
from maestro_queues.handlers.declaration import Handlers
from maestro_queues.lint import lint_bytes, lint_paths
from maestro_queues.lint.case import role_by_content
from maestro_queues.lint.rule import all_rules
from maestro_queues.project import load_project
from maestro_queues.runtime.deployment import CannotDeploy, load_performer
from tests.engine import diagrams as d
from tests.lint.generated import FAILURE_NET

ROOT = Path(__file__).parents[2]
EXAMPLES = Path(__file__).parent / "rules"


def findings_in(*paths):
    return [finding for checked in lint_paths(paths) for finding in checked.findings]


def found(source, role=None):
    return [(each.rule, each.severity) for each in lint_bytes(source, role=role)]


def performer(*parts):
    return d.performer(FAILURE_NET, *parts)


def ignoring(text):
    return d.tag("documentation", text)


def add(id="bulk_add", body="=vars.sourceItems", queue="orders"):
    return d.node(
        "serviceTask", id, d.typed("Orchestrator.CreateQueueItem", context={"name": queue}, inputs={"ItemData": body})
    )


@pytest.mark.parametrize("name", all_rules())
def test_each_rule_has_a_failing_and_a_passing_diagram_and_a_page(name, monkeypatch):
    rule, page = all_rules()[name], (ROOT / "docs/reference/rules" / f"{name}.md").read_text(encoding="utf-8")
    monkeypatch.chdir(EXAMPLES / name / "fails")
    finding = next(each for each in findings_in(".") if each.rule == name)
    assert finding.severity == rule.severity
    assert f"```text\n{finding}\n```" in page
    assert rule.summary in page
    assert f"(rules/{name}.md) | {rule.severity} |" in (ROOT / "docs/reference/rules.md").read_text(encoding="utf-8")
    assert not [each for each in findings_in("../passes") if each.rule == name or each.severity == "error"]


def test_the_projects_own_diagrams_have_no_errors():
    assert not [str(each) for each in findings_in(ROOT / "bpmn", ROOT / "patterns") if each.severity == "error"]


@pytest.mark.skipif("MAESTRO_CORPUS" not in os.environ, reason="MAESTRO_CORPUS is not set")
def test_no_valid_maestro_file_gets_an_error():
    corpus = Path(os.environ["MAESTRO_CORPUS"])
    with (corpus / "SOURCES.tsv").open(encoding="utf-8") as sources:
        valid = {row["file"] for row in csv.DictReader(sources, delimiter="\t") if row["intent"].startswith("valid")}
    faulted = {Path(each.file).name for each in findings_in(corpus) if each.severity == "error"}
    assert len(valid) > 25
    assert not faulted & valid
    assert "invalid-conditional-and-variable.bpmn" in faulted


@pytest.mark.parametrize(
    ("parts", "role"),
    [
        (["start > set_successful"], "performer"),
        (["start > work", d.variables(d.variable("queueItem"))], "performer"),
        (["start > work", d.variables(d.variable("v1", name="QueueItem", direction="input"))], "performer"),
        (["start > work", d.job("work", inputs={"id": "=vars.queueItem.id"})], "performer"),
        (["start > bulk_add > set_successful"], "performer"),
        (["start > fetch_source > bulk_add > set_successful"], "dispatcher"),
        (["start > work", d.variables(d.variable("sourceItems"))], "dispatcher"),
        (
            [
                "start > add",
                d.node("sendTask", "add", d.typed("Orchestrator.CreateQueueItem", outputs={"queueItem": "=result"})),
                d.variables(d.variable("queueItem")),
            ],
            None,
        ),
        (["start > work"], None),
    ],
)
def test_content_gives_the_role(parts, role):
    assert role_by_content(parse_diagram(d.process(*parts))) == role


def test_a_diagram_with_no_role_gets_only_the_structure_rules():
    plain = d.process("start > work > end")
    assert found(plain) == []
    assert ("unmarked-path", "error") in found(plain, "performer")
    assert found(plain, "dispatcher") == [("missing-add", "error")]


def test_a_broken_diagram_is_not_proved_and_cannot_pass():
    broken = d.process("start > work", ignoring("lint-ignore duplicate-id: no"), *[d.node("task", "work")] * 2)
    assert {rule for rule, _ in found(broken, "performer")} == {"bad-suppression", "duplicate-id", "missing-mark"}


@pytest.mark.parametrize(
    ("condition", "wrong"),
    [
        ('=vars.itemOutcome == "Failure"', True),
        ('="deferred" == vars.itemOutcome', True),
        ("=js:vars.itemOutcome === 'postpone'", True),
        ('=vars.itemOutcome.Equals("sucess")', True),
        ('=vars.itemOutcome.ToUpper() == "FAILURE"', False),
        ('=vars.itemOutcome == "review"', False),
        ('=vars.status == "failed"', False),
    ],
)
def test_outcomes_in_conditions(condition, wrong):
    source = performer(d.flow("outcome_gate", "postpone_2", condition))
    assert (("misspelt-outcome", "error") in found(source)) == wrong


@pytest.mark.parametrize(
    ("value", "wrong"), [("failed", True), ('="skip"', True), ("defer", False), ("=vars.error", False)]
)
def test_outcomes_in_mappings(value, wrong):
    assert found(performer(d.assign("per_item_action", itemOutcome=value))) == [("misspelt-outcome", "error")] * wrong


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ('=itemOutcome == "failure"', ["misspelt-outcome", "undeclared-variable"]),
        ('=vars.ItemOutcome == "failure"', ["misspelt-outcome", "undeclared-variable"]),
        ('=vars.item_outcome == "failure"', ["misspelt-outcome", "undeclared-variable"]),
        ("=amount > 5", ["undeclared-variable"]),
        ("=Math.Abs(vars.queueItem.amount) > 5 && Error == null", []),
    ],
)
def test_a_condition_that_reads_a_name_which_nothing_sets(condition, expected):
    assert [rule for rule, _ in found(performer(d.flow("outcome_gate", "set_failed_3", condition)))] == expected


def test_a_nested_or_second_start():
    nested = d.subprocess("per_item_action", d.node("startEvent", "start_sub", d.message("Item")), "start_sub > work")
    assert found(performer(nested)) == [("performer-start", "error")]
    assert found(performer("start_2 > per_item_action")) == [("performer-start", "error")]
    assert found(performer(d.node("startEvent", "start", d.message("Item")))) == []


def test_a_loop_over_an_items_own_rows_fetches_nothing():
    rows = [d.flow("outcome_gate", "get_next_item", "=vars.queueItem.more"), "get_next_item > per_item_action"]
    assert found(performer(*rows)) == []


def test_reading_the_payload_fetches_nothing():
    steps = "start > read_queue_item > get_queue_item > set_successful"
    assert found(d.process(steps, d.script("get_queue_item", "return 1", itemOutput="=result"), FAILURE_NET)) == []


def opposites(value, limit="100"):
    """Two gateways, of which one marks whenever the value is set."""
    return [
        "high > low > end",
        "set_failed > end",
        FAILURE_NET,
        d.gateway("exclusive", "high", default="low"),
        d.gateway("exclusive", "low", default="end"),
        d.flow("high", "set_failed", f"={value} > {limit}"),
        d.flow("low", "set_successful", f"={value} <= {limit}"),
    ]


@pytest.mark.parametrize(
    ("bypass", "severity"), [([], "warning"), ([d.flow("g", "high", "=vars.queueItem.x")], "error")]
)
def test_a_run_that_goes_round_the_only_writer_of_a_variable_is_an_error(bypass, severity):
    rating = [d.variables(d.variable("score", "number")), d.job("rate", outputs={"score": "=result"})]
    parts = ["start > g > rate > high", d.gateway("exclusive", "g", default="rate"), *rating, *bypass]
    assert found(d.process(*parts, *opposites("vars.score"))) == [("unset-variable", severity)]


@pytest.mark.parametrize("limit", ["vars.queueItem.limit", '"2024-01-01"'])
def test_any_ordering_is_false_both_ways_with_no_value(limit):
    assert found(d.process("start > high", *opposites("vars.queueItem.x", limit))) == [("unset-variable", "warning")]


def test_a_typed_mark_with_a_computed_status_is_both_marks():
    def marking(status):
        return d.process(
            "start > mark",
            d.node("serviceTask", "mark", d.typed("Orchestrator.SetTransactionStatus", inputs={"Status": status})),
        )

    assert found(marking("=vars.itemOutcome")) == []
    assert ("bad-payload", "error") in found(marking("Done"))


def test_a_dispatchers_failures_need_not_add():
    source = d.process(
        "start > fetch_source > bulk_add > end",
        add(),
        d.boundary("on", "fetch_source", d.error()),
        d.boundary("late", "fetch_source", d.timer("PT1H")),
        "on > alert",
        "late > alert",
    )
    assert found(source) == []


def test_a_bare_add_alone_may_yet_get_its_queue_from_a_project():
    assert found(d.process("start > fetch_source > bulk_add")) == [("unbound-queue", "warning")]


@pytest.mark.parametrize(
    "wrapper",
    [
        d.typed("Intsvc.HttpExecution"),
        d.typed("Orchestrator.CreateQueueItem", inputs={"ItemData": {"SpecificContent": {}, "Referense": "A"}}),
        d.tag(
            "u:activity",
            d.tag("u:type", value="Orchestrator.StartJob"),
            d.tag("u:input", "{a: 1}", name="JobArguments", type="json"),
        ),
    ],
)
def test_payloads_that_break_their_template(wrapper):
    assert found(d.process("start > step", d.node("serviceTask", "step", wrapper))) == [("bad-payload", "error")]


def test_expressions_are_found_in_bodies_and_scripts():
    assert found(d.process("start > a", d.job("a", inputs={"body": {"rows": ["=1 +"]}}))) == [
        ("bad-expression", "error")
    ]
    assert found(d.process("start > a", d.script("a", "return (;"))) == [("bad-expression", "error")]
    reading = d.script("a", "return vars.nope;", kept="=result")
    assert found(d.process("start > a", reading, d.variables(d.variable("kept")))) == [
        ("undeclared-variable", "warning")
    ]


class TestSuppression:
    def early_exits(self, *parts):
        exits = [d.flow("outcome_gate", f"end_{n}", f"=vars.queueItem.kind == {n}") for n in (1, 2)]
        return [each.element for each in lint_bytes(performer(*exits, *parts))]

    def test_of_one_element(self):
        excused = d.node("endEvent", "end_1", ignoring("Old items.\n  lint-ignore unmarked-path: swept at night"))
        assert self.early_exits(excused) == ["end_2"]

    def test_saved_as_rich_text(self):
        assert self.early_exits(ignoring("&lt;p>Old.&lt;/p>&lt;p>lint-ignore unmarked-path: swept&lt;/p>")) == []

    def test_of_the_file(self):
        assert self.early_exits(ignoring("lint-ignore double-mark, unmarked-path: swept at night")) == []

    @pytest.mark.parametrize("text", ["unmarked-path", "unmarked-path:  ", "unmarked: why", ": why"])
    def test_that_is_wrong_suppresses_nothing(self, text):
        assert self.early_exits(ignoring(f"lint-ignore {text}")) == ["Process", "end_1", "end_2"]

    def test_of_a_subprocess_covers_what_is_inside(self):
        inside = [
            "start_sub > a",
            d.job("a", inputs={"x": "=vars.nope"}),
            ignoring("lint-ignore undeclared-variable: set outside"),
        ]
        assert found(d.process("start > sub", d.subprocess("sub", *inside))) == []

    def test_of_one_step_leaves_the_next_reported(self):
        first = d.node("serviceTask", "a", ignoring("lint-ignore unhandled-failure: cannot fail"))
        findings = lint_bytes(d.process("start > a > b > set_successful", first))
        assert [each.element for each in findings if each.rule == "unhandled-failure"] == ["b"]


class TestProject:
    PERFORMER = '[queues.orders]\nperformer = "p.bpmn"\nhandlers = "handlers.py"\n'
    HANDLER = '@handler("per_item_action", idempotent=True)\ndef work(task): ...\n'

    @pytest.fixture(autouse=True)
    def _folder(self, tmp_path):
        self.folder = tmp_path

    def check(self, settings, source, files=(), target=""):
        for name, text in {"maestro.toml": settings, "handlers.py": self.HANDLER, **dict(files)}.items():
            (self.folder / name).write_text(text, encoding="utf-8")
        (self.folder / "p.bpmn").write_bytes(source)
        return [(each.rule, each.severity) for each in findings_in(self.folder / target)]

    def test_it_gives_the_role_even_to_a_file_named_alone(self):
        source = d.process("start > per_item_action")
        assert ("unmarked-path", "error") in self.check(self.PERFORMER, source, target="p.bpmn")
        (checked,) = lint_paths([self.folder], "dispatcher")
        assert "missing-add" not in [each.rule for each in checked.findings]

    def test_a_diagram_that_it_names_must_exist(self):
        assert self.check(self.PERFORMER.replace("p.bpmn", "gone.bpmn"), performer()) == [("unreadable-file", "error")]

    def test_handlers_are_read_and_not_run(self):
        assert (
            self.check(
                self.PERFORMER, performer(), {"handlers.py": "import nowhere\nraise SystemExit\n" + self.HANDLER}
            )
            == []
        )

    def test_handlers_may_be_in_a_module_that_it_imports(self):
        assert (
            self.check(self.PERFORMER, performer(), {"handlers.py": "from steps import work", "steps.py": self.HANDLER})
            == []
        )

    def test_a_handler_may_be_for_a_type(self):
        by_type = {"handlers.py": '@handler(type="Orchestrator.StartJob")\ndef job(task): ...'}
        assert self.check(self.PERFORMER, performer(d.job("per_item_action")), by_type) == []

    @pytest.mark.parametrize(
        ("code", "severity"),
        [
            ("@handler(NAME)\ndef f(t): ...", "warning"),
            ("from installed import work", "warning"),
            ('@handler("other", timeout=LIMIT)\ndef f(t): ...', "error"),
            ("def (", "error"),
            ("", "error"),
        ],
    )
    def test_handlers_that_cannot_be_seen(self, code, severity):
        assert self.check(self.PERFORMER, performer(), {"handlers.py": code}) == [("missing-handler", severity)]

    @pytest.mark.parametrize(
        ("path", "setting", "known"),
        [
            ("vars.queueItem.lines[0].price", "", True),
            ("vars.queueItem.lines[0].cost", "", False),
            ("vars.queueItem.lines.Count", "", True),
            ("vars.queueItem.extra.anything", "", True),
            ("vars.queueItem.SpecificContent.lines", "", False),
            ("metadata.QueueItem.SpecificContent.cost", "", False),
            ("vars.queueItem.SpecificContent.lines", 'queue_item = "record"', True),
            ("vars.queueItem.Reference", 'queue_item = "record"', True),
            ("vars.queueItem.SpecificContent.cost", 'queue_item = "record"', False),
        ],
    )
    def test_fields_read(self, path, setting, known):
        schema = {
            "allOf": [{"properties": {"lines": {"items": {"$ref": "#/$defs/line"}}}}],
            "properties": {"extra": {"type": "object"}},
            "$defs": {"line": {"properties": {"price": {}}}},
        }
        source = performer(d.flow("outcome_gate", "postpone_2", f"={path} == 1"))
        findings = self.check(f'{self.PERFORMER}schema = "s.json"\n{setting}', source, {"s.json": json.dumps(schema)})
        assert findings == [("unknown-field", "error")] * (not known)

    @pytest.mark.parametrize(
        ("type", "required", "expected"),
        [
            ("number", ["amount"], []),
            ("number", [], [("unmarked-path", "error")]),
            (["number", "null"], ["amount"], [("unmarked-path", "error")]),
        ],
    )
    def test_the_schema_says_whether_a_field_can_be_unset(self, type, required, expected):
        schema = json.dumps({"properties": {"amount": {"type": type}}, "required": required})
        source = d.process("start > high", *opposites("vars.queueItem.amount"))
        assert self.check(f'{self.PERFORMER}schema = "s.json"', source, {"s.json": schema}) == expected
        refusal = pytest.raises(CannotDeploy, match=r"queueItem.amount = null") if expected else nullcontext()
        with refusal:
            load_performer(load_project(self.folder), "orders", Handlers())

    def test_a_schema_that_cannot_be_read(self):
        assert self.check(f'{self.PERFORMER}schema = "s.json"', performer(), {"s.json": "{"}) == [
            ("bad-project", "error")
        ]

    @pytest.mark.parametrize(
        ("body", "missing"),
        [
            ({"reference": "A", "amount": 1}, 0),
            ({"Reference": "A", "SpecificContent": "=vars.sourceItems"}, 0),
            ({"Reference": None, "SpecificContent": {"amount": 1}}, 1),
            ([{"reference": "A", "specific_data": {}}], 1),
            ({"total": 1}, 2),
        ],
    )
    def test_fields_written(self, body, missing):
        settings = '[queues.orders]\nschema = "s.json"\n[dispatchers.load]\ndiagram = "p.bpmn"\n'
        findings = self.check(
            settings, d.process("start > add", add("add", body)), {"s.json": '{"required": ["amount"]}'}
        )
        assert findings == [("missing-field", "error")] * missing

    @pytest.mark.parametrize(
        ("setting", "expected"),
        [
            ('queue = "orders"', []),
            ('bindings.q = "orders"', []),
            ('bindings.q = "Orders"', []),
            ('bindings.q = "x"', ["unknown-queue"]),
            ("", ["unbound-queue"]),
        ],
    )
    def test_the_queue_comes_from_a_binding_or_the_dispatcher(self, setting, expected):
        source = d.process(
            "start > fetch_source > bulk_add",
            add(queue="=bindings.b1"),
            d.tag("u:bindings", d.tag("u:binding", id="b1", name="q")),
        )
        settings = f'[queues.orders]\n[dispatchers.load]\ndiagram = "p.bpmn"\nsource = "rows.csv"\n{setting}'
        assert [rule for rule, _ in self.check(settings, source)] == expected

    def test_an_empty_bulk_add_reads_the_source_items(self):
        settings = '[queues.orders]\n[dispatchers.load]\ndiagram = "p.bpmn"\n'
        assert self.check(settings, d.process("start > bulk_add", add(body={}))) == []
