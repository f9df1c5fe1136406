import random
import re

import pytest

from maestro_queues.diagram.reader import parse_diagram
from maestro_queues.lint import lint_diagram
from maestro_queues.lint.proof.moves import Semantics
from maestro_queues.lint.proof.net import Net
from maestro_queues.lint.proof.prover import prove
from maestro_queues.lint.proof.search import Search
from tests.engine import diagrams as d
from tests.lint.generated import FAILURE_NET, random_performer, wide_performer

BOUND = 600


def search(diagram, *, reduce=True, **rules):
    net = Net(diagram)
    return Search(Semantics(net, net.conditions.unset, **rules), kept=net.correlated, max_states=BOUND, reduce=reduce)


def verdicts(search):
    return {"stuck" if each.verdict in ("deadlock", "endless") else each.verdict for each in search.witnesses()}


def test_the_reduced_search_agrees_with_the_full_one():
    seen, reduced_ones = set(), 0
    for seed in range(300):
        diagram = parse_diagram(random_performer(seed))
        full = search(diagram, reduce=False)
        if full.complete:
            reduced = search(diagram)
            assert (reduced.complete, verdicts(reduced)) == (True, verdicts(full)), f"seed {seed}"
            seen |= verdicts(full) or {"proved"}
            reduced_ones += len(reduced.states) < len(full.states)
    assert seen == {"proved", "unmarked", "double", "stuck"}
    assert reduced_ones > 100


def chain(names):
    return " > ".join(names)


def with_gateway(number, names):
    gate = f"gate_{number}"
    return [
        chain([names[0], gate, names[1], *names[3:]]),
        d.gateway("exclusive", gate, default=names[1]),
        d.flow(gate, names[2], f"=vars.x{number} > 1"),
        chain(names[2:4]),
    ]


def with_loop(number, names):
    gate = f"gate_{number}"
    back = d.flow(gate, names[1], f"=vars.again{number}")
    return [chain([*names[:2], gate, *names[2:]]), d.gateway("exclusive", gate, default=names[2]), back]


def with_boundaries(number, names):
    on, late = d.boundary(f"on_{number}", names[1], d.error()), d.boundary(f"late_{number}", names[2], d.timer("PT1H"))
    return [chain(names), on, late, f"{on.id} > {names[3]}", f"{late.id} > {names[3]}"]


def with_subprocess(number, names):
    return [chain(names), d.subprocess(names[1], f"start_{number} > inner_{number}", d.each("=vars.rows"))]


def with_a_modelers_ids(source):
    def drawn(name):
        return b"Element_%07x" % random.Random(name[0]).getrandbits(28)

    return re.sub(rb"(task_\d+|gate|on|late|inner)_\d+", drawn, source)


@pytest.mark.parametrize("branch", [None, with_gateway, with_loop, with_boundaries, with_subprocess])
def test_twelve_branches_add_up_and_do_not_multiply_whatever_their_ids(branch):
    sla = d.event_subprocess("sla", d.timer("PT1H"), "start_sla > postpone")
    proof = prove(parse_diagram(with_a_modelers_ids(wide_performer(12, 5, FAILURE_NET, sla, branch=branch))))
    assert (proof.complete, proof.flaws) == (True, ())
    assert proof.states < 12 * 5 * 5


def inclusive(count, *extras, join="inclusive", branch=None, condition="=vars.check{} == true".format):
    parts = ["start > work > split > join > set_successful", d.gateway("inclusive", "split", "join")]
    for number in range(count):
        names = [f"task_{number}_{step}" for step in range(5 if branch else 1)]
        parts += [d.flow("split", names[0], condition(number)), f"{names[-1]} > join"]
        parts += branch(number, names) if branch else []
    return parse_diagram(d.process(*parts, d.gateway(join, "join"), *extras))


@pytest.mark.parametrize("branch", [None, with_gateway, with_boundaries])
def test_a_wide_inclusive_split_is_proved(branch):
    proof = prove(inclusive(20, FAILURE_NET, branch=branch))
    assert (proof.complete, proof.flaws) == (True, ())
    assert proof.states < 20 * 5 * 5


@pytest.mark.parametrize(("join", "verdict", "steps"), [("exclusive", "double", 9), ("parallel", "deadlock", 3)])
def test_a_flaw_behind_a_wide_inclusive_split_is_shown_with_few_branches(join, verdict, steps):
    proof = prove(inclusive(16, join=join), exhaustive=False)
    assert [(flaw.verdict, len(flaw.run)) for flaw in proof.flaws] == [(verdict, steps)]


def test_bundling_branches_hides_no_flaw():
    extras = [
        [],
        ["start > split"],
        ["start > other > join"],
        ["start > other > task_0_0"],
        [d.flow("split", "again", "=vars.again"), "again > split"],
        [d.flow("task_1_0", "end", "=vars.stop")],
        [d.boundary("on", "task_0_0", d.error()), "on > end"],
        [d.boundary("late", "task_0_0", d.timer("PT1H"), interrupting=False), "late > join"],
        [d.flow("split", "postpone", "=vars.check0 != true"), "postpone > join"],
    ]
    seen, smaller = set(), 0
    for parts in extras:
        diagram = inclusive(2, *parts)
        exact, bundled = search(diagram), search(diagram, splits="bundled")
        assert verdicts(bundled) >= verdicts(exact), parts
        seen |= verdicts(exact)
        smaller += len(bundled.states) < len(exact.states)
    assert seen >= {"unmarked", "double"}
    assert smaller


def test_a_run_stays_the_shortest_once_the_search_goes_depth_first(monkeypatch):
    monkeypatch.setattr("maestro_queues.lint.proof.search.SMALL", 0)
    ways = [d.flow("g", "a", "=vars.x == 1"), "g > b > c > e > last", "a > last", d.gateway("exclusive", "g", "b")]
    detour = [d.flow("e", "end", "=vars.y == 1"), d.gateway("exclusive", "e", "last")]
    diagram = parse_diagram(d.process("start > g", "last > end", *ways, *detour))
    (witness,) = search(diagram).witnesses()
    assert [move.element for move in witness.moves] == ["start", "g", "a", "last", "end"]


def test_a_flaw_in_one_of_twelve_branches_is_shown_without_the_others():
    def branch(number, names):
        if number != 7:
            return [chain(names)]
        abort = d.node("endEvent", "abort", d.terminate())
        return [chain(names), abort, d.boundary("on", names[1], d.error()), "on > abort"]

    (flaw,) = prove(parse_diagram(wide_performer(branch=branch))).flaws
    assert [step.element for step in flaw.run] == ["start", "fork", "task_7_0", "task_7_1", "on", "abort"]


def test_a_large_search_ends_at_its_flaws_unless_they_are_suppressed():
    def errors(*extras):
        source = wide_performer(
            12, 5, FAILURE_NET, *extras, branch=lambda n, names: [chain([*names[:3], f"postpone_{n}", *names[3:]])]
        )
        findings = lint_diagram(parse_diagram(source), max_states=5_500)
        return {each.rule for each in findings if each.severity == "error"}

    assert errors() == {"double-mark"}
    assert errors(d.tag("documentation", "lint-ignore double-mark: on purpose")) == {"inconclusive"}
