"""The semantics of the proof, one small diagram for each point."""

import csv
from pathlib import Path

import pytest

from maestro_queues.diagram.obstacles import problems
from maestro_queues.diagram.reader import parse_diagram, read_diagram
from maestro_queues.lint import lint_diagram
from maestro_queues.lint.proof.prover import prove
from tests.engine import diagrams as d
from tests.lint.generated import FAILURE_NET

PERFORMERS = Path(__file__).parent / "performers"
RULES = {"unmarked": "unmarked-path", "double": "double-mark", "stuck": "stuck-path"}
DONE = "set_successful > end"
HOUR = d.timer("PT1H")


def proof_of(*parts, **options):
    diagram = parse_diagram(d.process(*parts))
    assert not problems(diagram)
    return prove(diagram, **options)


def choice(id, default, **conditions):
    flows = [d.flow(id, target, condition) for target, condition in conditions.items()]
    return [d.gateway("exclusive", id, default), *[f"{id} > {default}"] * bool(default), *flows]


def end(id, definition):
    return d.node("endEvent", id, definition)


def fork(*ids):
    return [d.gateway("parallel", id) for id in ids]


def twice(first, second, *between):
    """Marks failed if `first` holds, and later successful if `second` does. The step between may be redrawn."""
    return [
        "start > work > one",
        *choice("one", "between", set_failed=first),
        "set_failed > between > two",
        *(between or [d.gateway("exclusive", "between")]),
        *choice("two", "end", set_successful=second),
        DONE,
    ]


def polling(step, *more):
    return ["start > poll > gate", step, *choice("gate", "poll", set_successful="=vars.ready == true"), DONE, *more]


def inside(*parts):
    return ["start > sub", d.subprocess("sub", *parts)]


BAD_END = d.subprocess("sub", "start_sub > end_bad", end("end_bad", d.error("Bad")))

CASES = {
    "a task with no outgoing flow ends the run": ("unmarked", ["start > work"]),
    "a mark with no outgoing flow ends it marked": ("", ["start > set_successful"]),
    "a task forks without a gateway": ("double", ["start > work > set_successful", "work > set_failed"]),
    "a task merges without joining": (
        "double",
        ["start > f > a > set_successful", "f > b > set_successful", *fork("f")],
    ),
    "a task's conditional flows are not exclusive": (
        "double",
        ["start > work > set_successful", d.flow("work", "set_failed", "=vars.x == 1")],
    ),
    "an exclusive gateway takes the first true flow only": (
        "",
        ["start > g", *choice("g", "set_failed", set_successful="=vars.x > 1", end="=vars.x > 5")],
    ),
    "a gateway without a default can stall": (
        "stalled",
        ["start > g", *choice("g", None, set_successful='=vars.x == "a"', set_failed='=vars.x == "b"')],
    ),
    "the three outcomes are all there are": (
        "",
        [
            "start > work > g",
            *choice(
                "g",
                None,
                set_successful='=vars.itemOutcome == "success"',
                set_failed='=vars.itemOutcome == "failure"',
                postpone='=vars.itemOutcome == "defer"',
            ),
        ],
    ),
    "an inclusive join does not wait for a branch that ended": (
        "",
        [
            "start > f > a > j > set_successful",
            "f > g",
            *choice("g", "j", end="=vars.x == 1"),
            *fork("f"),
            d.gateway("inclusive", "j"),
        ],
    ),
    "a parallel join waits for a branch that ended": (
        "deadlock",
        ["start > f > a > j > set_successful", "f > g", *choice("g", "j", end="=vars.x == 1"), *fork("f", "j")],
    ),
    "a deadlock after the mark is one too": (
        "deadlock",
        ["start > set_successful > g", *choice("g", "a", b="=vars.x == 1"), "a > j", "b > j > end", *fork("j")],
    ),
    "a timer rescues a deadlocked subprocess": (
        "",
        [
            *inside("start_sub > g", *choice("g", "a", b="=vars.x == 1"), "a > j", "b > j", *fork("j")),
            d.boundary("late", "sub", HOUR),
            "late > set_failed",
        ],
    ),
    "opposite equalities": ("", twice('=vars.x == "a"', '=vars.x != "a"')),
    "a literal on the left": ("", twice("=100 < vars.x", "=vars.x <= 100")),
    "a gap between ranges": ("unmarked", twice("=vars.x > 100", "=vars.x < 100")),
    "an overlap of ranges": ("double", twice("=vars.x >= 100", "=vars.x <= 100")),
    "a fraction between whole numbers": ("unmarked", twice("=vars.x >= 6", "=vars.x <= 5")),
    "no fraction in an integer": (
        "",
        [*twice("=vars.x >= 6", "=vars.x <= 5"), d.variables(d.variable("x", "integer"))],
    ),
    "no list is shorter than empty": ("", twice("=vars.x.Count > 0", "=vars.x.Count == 0")),
    "De Morgan": ("", twice("=vars.a && vars.b.c > 1", "=!vars.a || !(vars.b.c > 1)")),
    "JavaScript comparisons": ("", twice("=js:vars.x === 'a'", '=vars.x != "a"')),
    "the same call twice": ("", twice('=vars.x.Contains("a")', '=!vars.x.Contains("a")')),
    "two variables compared": ("", twice("=vars.x > vars.y", "=vars.x <= vars.y")),
    "and written the other way round": ("", twice("=vars.x > vars.y", "=vars.y >= vars.x")),
    "two variables may be equal": ("unmarked", twice("=vars.x > vars.y", "=vars.y > vars.x")),
    "a converted value has ranges too": (
        "unmarked",
        twice("=Convert.ToDecimal(vars.x) > 500", "=Convert.ToDecimal(vars.x) < 100"),
    ),
    "a computed text equals one word at most": (
        "unmarked",
        twice('=vars.x.ToLower() == "a"', '=vars.x.ToLower() == "b"'),
    ),
    "a person who ran out of time has written nothing": (
        "",
        [
            d.variables(d.variable("approved", "boolean", "false")),
            "start > approve > set_successful",
            d.node("userTask", "approve"),
            d.boundary("late", "approve", HOUR),
            "late > g",
            *choice("g", "end", set_failed="=vars.approved == false"),
        ],
    ),
    "nor has a step that a cancelled branch never came to": (
        "",
        [
            d.variables(d.variable("paid", "boolean", "false")),
            *inside(
                "start_sub > f > a > j > pay",
                "f > b > j",
                *fork("f", "j"),
                d.job("a"),
                d.job("b"),
                d.job("pay", outputs={"paid": "=result"}),
            ),
            "sub > set_successful",
            d.boundary("late", "sub", HOUR),
            "late > g",
            *choice("g", "end", set_failed="=vars.paid == false"),
        ],
    ),
    "other JavaScript may differ each time": (
        "double unmarked",
        twice("=js:Math.random() > 0.5", "=js:!(Math.random() > 0.5)"),
    ),
    "null is a value once it is named": ("unmarked", twice("=vars.x > 1 && vars.x != null", "=vars.x <= 1")),
    "a handler may write anything": ("double unmarked", twice("=vars.x", "=!vars.x", d.node("serviceTask", "between"))),
    "so may a person": ("double unmarked", twice("=vars.x", "=!vars.x", d.node("userTask", "between"))),
    "a typed task writes its rows": (
        "double unmarked",
        twice("=vars.x.y", "=!vars.x.y", d.job("between", outputs={"x": "=result"})),
    ),
    "and no other variable": ("", twice("=vars.x", "=!vars.x", d.job("between", outputs={"y": "=result"}))),
    "but for the outcome": (
        "double unmarked",
        twice('=vars.itemOutcome == "failure"', '=vars.itemOutcome != "failure"', d.job("between")),
    ),
    "a task that fails has not written its result": (
        "",
        [
            "start > g",
            *choice("g", "set_successful", job="=vars.x"),
            d.job("job", outputs={"x": "=result"}),
            "job > set_successful",
            d.boundary("on", "job", d.error()),
            "on > again",
            *choice("again", "end", set_failed="=vars.x"),
        ],
    ),
    "no step writes a binding": ("", twice("=bindings.x", "=!bindings.x", d.node("serviceTask", "between"))),
    "another branch may write between two gateways": (
        "double unmarked",
        [*twice("=vars.x", "=!vars.x"), "start > other", d.job("other", outputs={"x": "=result"})],
    ),
    "a flag set after the mark guards the net": (
        "",
        [
            d.variables(d.variable("marked", "boolean", "false")),
            "start > work > set_successful > flag > receipt > end",
            d.job("work"),
            d.job("receipt"),
            d.assign("flag", marked="=true"),
            d.event_subprocess("net", d.error(), "start_net > g", *choice("g", "set_failed", end_net="=vars.marked")),
        ],
    ),
    "a loop whose step can change its exit": ("", polling(d.job("poll", outputs={"ready": "=result"}))),
    "a loop whose step cannot": ("endless", polling(d.job("poll"))),
    "the failure net is no way out": ("endless", polling(d.job("poll"), FAILURE_NET)),
    "a boundary is": ("", polling(d.job("poll"), d.boundary("on", "poll", d.error()), "on > set_failed")),
    "but not on a step that cannot fail": (
        "endless",
        polling(d.assign("poll", x="1"), d.boundary("on", "poll", d.error()), "on > set_failed"),
    ),
    "a loop around a mark": ("double", ["start > work > set_successful > g", *choice("g", "end", work="=vars.more")]),
    "an endless branch beside one that marks twice": (
        "double",
        ["start > f > a > b > a", "f > c > set_successful > set_failed", *fork("f")],
    ),
    "a mark does not throw": (
        "",
        ["start > set_successful", d.boundary("on", "set_successful", d.error()), "on > end"],
    ),
    "an error goes to the handler of its code": (
        "",
        [
            "start > sub",
            BAD_END,
            d.boundary("any", "sub", d.error()),
            d.boundary("bad", "sub", d.error("Bad")),
            "bad > set_failed",
        ],
    ),
    "and past that of another code": (
        "unmarked",
        ["start > sub", BAD_END, d.boundary("other", "sub", d.error("Other")), "other > set_failed"],
    ),
    "an error travels through two scopes": (
        "",
        ["start > outer", d.subprocess("outer", "start_o > sub", BAD_END), FAILURE_NET],
    ),
    "an inner catch-all hides the outer net": (
        "",
        ["start > set_successful > receipt", d.boundary("on", "receipt", d.error()), FAILURE_NET],
    ),
    "an inner handler of one code does not": (
        "double",
        ["start > set_successful > receipt", d.boundary("on", "receipt", d.error("Bad")), FAILURE_NET],
    ),
    "the net does not catch its own errors": (
        "",
        ["start > work > set_successful", d.event_subprocess("net", d.error(), "start_net > set_failed > alert")],
    ),
    "an inner net lets the subprocess go on": (
        "double",
        [*inside("start_sub > work", FAILURE_NET), "sub > set_successful"],
    ),
    "a branch fails after another has marked": (
        "double",
        ["start > f > work", "f > set_successful", *fork("f"), FAILURE_NET],
    ),
    "an error after the mark leaves it standing": ("", ["start > set_failed > end", end("end", d.error("Bad"))]),
    "a retried subprocess marks again": (
        "double",
        inside("start_sub > set_successful > receipt", d.retry(2, "PT1S", "Bad")),
    ),
    "terminate ends only its subprocess": (
        "",
        [*inside("start_sub > end_sub", end("end_sub", d.terminate())), "sub > set_successful"],
    ),
    "terminate in an event subprocess ends the process": (
        "unmarked",
        [
            "start > work > set_successful",
            d.event_subprocess(
                "stop", d.message("Stop"), "start_stop > kill", end("kill", d.terminate()), interrupting=False
            ),
        ],
    ),
    "no time passes between a mark and the end": (
        "",
        ["start > work > set_successful > end", d.event_subprocess("sla", HOUR, "start_sla > postpone")],
    ),
    "time passes in a task after the mark": (
        "double",
        ["start > set_successful > receipt", d.event_subprocess("sla", HOUR, "start_sla > postpone")],
    ),
    "a timer on a subprocess that marks last": (
        "",
        [*inside("start_sub > work > set_successful > end_sub"), d.boundary("late", "sub", HOUR), "late > postpone"],
    ),
    "a reminder without end": (
        "",
        [
            "start > work > set_successful",
            d.boundary("hourly", "work", d.timer("R/PT1H"), interrupting=False),
            "hourly > remind > log",
        ],
    ),
    "a reminder on a review that is sent back": (
        "",
        [
            "start > review > g",
            *choice("g", "set_successful", review="=vars.rework"),
            d.boundary("late", "review", HOUR, interrupting=False),
            "late > remind",
        ],
    ),
    "a message that marks can come twice, or never": (
        "double unmarked",
        [
            "start > work",
            d.event_subprocess("told", d.message("Paid"), "start_told > set_successful", interrupting=False),
        ],
    ),
    "a timer that marks fires once, or never": (
        "unmarked",
        ["start > work", d.boundary("late", "work", HOUR, interrupting=False), "late > set_failed"],
    ),
    "one arm of an event gateway wins": (
        "",
        [
            "start > race > reply > set_successful",
            "race > late > postpone",
            d.gateway("eventBased", "race"),
            d.catch("reply", d.message("Reply")),
            d.catch("late", HOUR),
        ],
    ),
    "a mark for each element of a list": (
        "double unmarked",
        inside("start_sub > set_successful", d.each("=vars.rows")),
    ),
    "in sequence too": ("double unmarked", inside("start_sub > set_successful", d.each("=vars.rows", sequential=True))),
    "a mark for exactly one": ("", inside("start_sub > set_successful", d.each(count=1))),
    "a mark that is itself multi-instance": (
        "double",
        ["start > set_successful", d.node("serviceTask", "set_successful", d.each(count=7, sequential=True))],
    ),
    "a mark after a multi-instance subprocess": (
        "",
        [*inside("start_sub > work", d.each("=vars.rows")), "sub > set_successful", FAILURE_NET],
    ),
    "facts are kept again after a multi-instance task": (
        "",
        [*twice("=vars.x", "=!vars.x"), d.node("serviceTask", "work", d.each("=vars.rows"))],
    ),
    "a loop of at most one round": ("", inside("start_sub > set_successful", d.repeat("=vars.more", maximum=1))),
    "a loop that tests first": (
        "unmarked",
        inside("start_sub > set_successful", d.repeat("=vars.more", maximum=1, test_before=True)),
    ),
    "a standard loop that cannot change its condition": (
        "endless",
        ["start > poll > set_successful", d.job("poll", d.repeat("=vars.more"))],
    ),
    "ends at its maximum": ("", ["start > poll > set_successful", d.job("poll", d.repeat("=vars.more", maximum=50))]),
    "a mark that may be skipped": (
        "unmarked",
        [
            "start > mark",
            d.node("serviceTask", "mark", d.typed("Orchestrator.PostponeTransactionItem", skip="=vars.quiet")),
        ],
    ),
}


@pytest.mark.parametrize("reduce", [True, False], ids=["reduced", "full"])
@pytest.mark.parametrize("name", CASES)
def test_verdict(name, reduce):
    expected, parts = CASES[name]
    proof = proof_of(*parts, reduce=reduce)
    assert proof.complete
    assert {flaw.verdict for flaw in proof.flaws} == set(expected.split())


with (PERFORMERS / "MANIFEST.tsv").open(encoding="utf-8") as manifest:
    VERDICTS = {row["file"]: row["verdict"] for row in csv.DictReader(manifest, delimiter="\t")}


@pytest.mark.parametrize("file", VERDICTS)
def test_sample_performers_get_their_verdict(file):
    errors = {each.rule for each in lint_diagram(read_diagram(PERFORMERS / file)) if each.severity == "error"}
    if VERDICTS[file] == "ok":
        assert not errors
    else:
        assert errors - {"missing-mark"} == {RULES[VERDICTS[file]]}


def test_the_run_is_the_shortest_and_names_its_choices():
    (flaw,) = proof_of(
        "start > f > a > b > c > set_successful",
        "f > g",
        *choice("g", "slow", end_now="=vars.size > 10 && vars.size < 12"),
        "slow > slower > end_now",
        end("end_now", d.terminate()),
        *fork("f"),
    ).flaws
    assert [step.element for step in flaw.run] == ["start", "f", "g", "end_now"]
    assert (flaw.run[2].flows, flaw.run[2].values) == (("g-end_now",), {"vars.size": 11})


def test_an_early_choice_takes_a_value_that_suits_the_later_ones():
    (flaw,) = proof_of(*twice("=vars.x >= 100", "=vars.x <= 100")).flaws
    assert [step.values for step in flaw.run if step.values] == [{"vars.x": 100}] * 2


def test_the_run_names_the_error_and_the_count():
    parts = inside("start_sub > set_successful > work", d.boundary("on", "work", d.error("Busy")), "on > set_failed")
    (flaw,) = proof_of(*parts).flaws
    assert [(step.element, step.code) for step in flaw.run if step.action == "throws"] == [("work", "Busy")]
    flaws = proof_of(*inside("start_sub > set_successful", d.each("=vars.rows", sequential=True))).flaws
    assert {flaw.verdict: flaw.run[1].count for flaw in flaws} == {"unmarked": 0, "double": 2}


def test_reaching_the_bound_is_an_error():
    diagram = read_diagram(PERFORMERS / "ok__canonical.bpmn")
    assert [each.rule for each in lint_diagram(diagram, max_states=3) if each.severity == "error"] == ["inconclusive"]


def test_a_split_with_too_many_ways_is_inconclusive():
    flows = [d.flow("split", f"check_{number}", f"=vars.x{number}") for number in range(40)]
    proof = proof_of("start > split > set_successful", d.gateway("inclusive", "split"), *flows)
    assert (proof.complete, proof.crowded) == (False, "split")


def test_a_terminate_opens_no_way_out_of_a_loop_by_what_it_might_have_written():
    body = ["start_sub > f > kill", "f > j", "f > never", *choice("never", "j", poll="=false"), "poll > j"]
    parts = [*body, *fork("f"), d.gateway("exclusive", "j"), end("kill", d.terminate())]
    step = d.subprocess("sub", *parts, d.job("poll", outputs={"ready": "=result"}))
    proof = proof_of("start > sub > gate", step, *choice("gate", "sub", set_successful="=vars.ready == true"), DONE)
    assert [flaw.verdict for flaw in proof.flaws] == ["endless"]


class TestRefusals:
    FAILED, FINE = '=vars.itemOutcome == "failure"', '=vars.itemOutcome != "failure"'
    RESET = (d.variables(d.variable("itemOutcome")), d.assign("reset", itemOutcome="success"))

    def verdicts(self, *parts):
        return {flaw.verdict for flaw in proof_of(*parts).flaws}

    def test_an_assignment_does_not_undo_a_refusal(self):
        last = choice("last", "set_successful", end=self.FAILED)
        assert self.verdicts("start > work > reset > last", *self.RESET, *last) == {"unmarked"}
        assert not self.verdicts("start > reset > last", *self.RESET, *last)

    def test_unless_it_is_on_the_refusals_branch(self):
        first, last = choice("first", "last", reset=self.FAILED), choice("last", "set_successful", end=self.FAILED)
        assert not self.verdicts("start > work > first", "reset > last", *self.RESET, *first, *last)

    def test_a_branch_that_did_not_refuse_sees_no_refusal(self):
        gateways = [*choice("one", "end", set_failed=self.FAILED), *choice("two", "end", set_successful=self.FINE)]
        assert not self.verdicts("start > work > split > one", "split > two", *fork("split"), *gateways)
        assert "double" in self.verdicts("start > split > work > one", "split > two", *fork("split"), *gateways)

    def test_a_token_that_an_event_starts_sees_no_refusal(self):
        inside = ["start_side > seen", *choice("seen", "end_side", set_successful=self.FINE)]
        side = d.event_subprocess("side", HOUR, *inside, interrupting=False)
        steps = [
            d.assign("refuse", itemOutcome="failure"),
            d.catch("wait", HOUR),
            d.variables(d.variable("itemOutcome")),
        ]
        assert self.verdicts("start > refuse > wait > set_failed", side, *steps) == {"double"}

    def test_a_join_hands_on_a_refusal_that_another_branch_never_saw(self):
        branches = ["start > split > refuse > join", "split > reset > join", "join > last", *fork("split", "join")]
        parts = [*branches, *self.RESET, d.assign("refuse", itemOutcome="failure")]
        (flaw,) = proof_of(*parts, *choice("last", "set_successful", end=self.FAILED)).flaws
        assert flaw.run[-2].values == {"vars.itemOutcome": "failure"}

    def test_a_round_does_not_see_the_refusal_of_the_one_before(self):
        inside = [
            "start_sub > seen",
            *choice("seen", "refuse", end_sub=self.FAILED),
            "refuse > set_failed",
            d.assign("refuse", itemOutcome="failure"),
        ]
        loop = d.subprocess("sub", *inside, d.each(count=2, sequential=True))
        declared = d.variables(d.variable("itemOutcome", default="success"))
        assert "double" in self.verdicts(declared, "start > sub", loop)
