import pytest

from maestro_queues.diagram import parse_diagram
from maestro_queues.lint import lint_diagram
from maestro_queues.lint.proof import prove
from tests.engine import diagrams as d
from tests.lint.generated import FAILURE_NET, random_performer, wide_performer

BOUND = 600


def verdicts(proof):
    return {"stuck" if flaw.verdict in ("deadlock", "endless") else flaw.verdict for flaw in proof.flaws}


def test_the_reduced_search_agrees_with_the_full_one():
    seen, reduced_ones = set(), 0
    for seed in range(300):
        diagram = parse_diagram(random_performer(seed))
        full = prove(diagram, reduce=False, max_states=BOUND)
        if full.complete:
            reduced = prove(diagram)
            assert (reduced.complete, verdicts(reduced)) == (True, verdicts(full)), f"seed {seed}"
            seen |= verdicts(full) or {"proved"}
            reduced_ones += reduced.states < full.states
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


@pytest.mark.parametrize("branch", [None, with_gateway, with_loop, with_boundaries, with_subprocess])
def test_twelve_branches_add_up_and_do_not_multiply(branch):
    sla = d.event_subprocess("sla", d.timer("PT1H"), "start_sla > postpone")
    proof = prove(parse_diagram(wide_performer(12, 5, FAILURE_NET, sla, branch=branch)))
    assert (proof.complete, proof.flaws) == (True, ())
    assert proof.states < 12 * 5 * 5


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
