"""Gateway loops, standard loops and multi-instance."""

from tests.engine import diagrams as d
from tests.engine.driver import Failure

RESULTS = d.variables(d.variable("results", "array"))


def counting_loop(rounds):
    return d.process(
        d.variables(d.variable("n", "integer", "0")),
        "start > count > gate > end",
        d.assign("count", n="=vars.n + 1"),
        d.gateway("exclusive", "gate", default="end"),
        d.flow("gate", "count", f"=vars.n < {rounds}"),
    )


def scenario_gateway_loop_runs_ten_thousand_rounds(start):
    run = start(counting_loop(10_000))
    assert (run.status, run.variables["n"]) == ("completed", 10_000)
    assert (run.path[0], run.path[-1]) == ("start", "end")
    assert len(run.path) < 1_300


def scenario_loop_through_a_parallel_block_and_a_subprocess(start):
    diagram = d.process(
        "start > again > fork > inner > join > gate > end",
        "fork > other > join",
        d.subprocess("inner", "start_inner > count > end_inner", d.assign("count", n="=vars.n + 1")),
        d.flow("gate", "again", "=vars.n < 3"),
        d.gateway("exclusive", "again"),
        d.gateway("exclusive", "gate", default="end"),
        *(d.gateway("parallel", id) for id in ("fork", "join")),
    )
    run = start(diagram, inputs={"n": 0})
    assert (run.status, run.path.count("join"), run.path.count("other")) == ("completed", 3, 3)


def scenario_sequential_multi_instance_accumulates_in_order(start):
    row = '=vars.text + iterator.loopCounter + iterator.item + letter + " "'
    loop = d.assign("spell", d.each("=vars.letters", sequential=True, element="letter"), text=row)
    run = start(d.process("start > spell > end", loop), inputs={"letters": ["a", "b"], "text": ""})
    assert (run.variables["text"], run.path) == ("0aa 1bb ", ["start", "spell", "end"])


def scenario_parallel_multi_instance_gathers_results_in_the_order_of_its_elements(start):
    body = d.subprocess(
        "body",
        d.variables(d.variable("mine", "integer")),
        "start_body > note > nap > end_body",
        d.assign("note", mine="=iterator[0].item"),
        d.catch("nap", d.timer('="PT" + iterator[0].item + "M"')),
        d.mapping(results="=vars.mine * 10"),
        d.each("=vars.minutes"),
    )
    run = start(d.process(RESULTS, "start > body > end", body), inputs={"minutes": [3, 1, 2]})
    assert run.waiting == ["nap"] * 3
    run.skip(60)
    assert run.waiting == ["nap"] * 2
    run.skip(120)
    assert (run.status, run.variables["results"]) == ("completed", [30, 10, 20])


def scenario_handlers_of_parallel_iterations_see_their_own_variables(start):
    body = d.subprocess(
        "body",
        d.variables(d.variable("mine"), d.variable("echoed")),
        "start_body > note > echo > end_body",
        d.assign("note", mine="=iterator.item"),
        d.mapping(results="=vars.echoed"),
        d.each("=vars.rows"),
    )
    handlers = {"echo": lambda step: {"echoed": step.vars["mine"] + step.iterator["item"]}}
    run = start(d.process(RESULTS, "start > body > end", body), handlers, {"rows": ["a", "b", "c"]})
    assert run.variables["results"] == ["aa", "bb", "cc"]


def scenario_nested_loops_read_each_level_of_iterator(start):
    row = '=vars.text + iterator[0].item + iterator[1].item + iterator.item + " "'
    inner = d.assign("cell", d.each(count=2, sequential=True), text=row)
    outer = d.subprocess("row", "start_row > cell > end_row", inner, d.each('["a", "b"]', sequential=True))
    assert start(d.process("start > row > end", outer), inputs={"text": ""}).variables["text"] == "a00 a11 b00 b11 "


def scenario_empty_collection_passes_and_gathers_nothing(start):
    work = d.job("work", d.each("=vars.rows"), outputs={"results": "=result"})
    run = start(d.process(RESULTS, "start > work > end", work), inputs={"rows": []})
    assert (run.status, run.variables["results"]) == ("completed", [])


def scenario_collection_that_is_no_list_is_an_error_the_boundary_catches(start):
    caught = d.boundary("caught", "work", d.error(), d.mapping(code="=Error.code"))
    run = start(d.process("start > work > end", d.job("work", d.each("=vars.rows")), caught), inputs={"rows": "abc"})
    assert (run.status, run.variables["code"]) == ("completed", "InvalidCollection")


def scenario_completion_condition_cancels_the_other_iterations(start):
    vote = d.node("userTask", "vote", d.each(count=3, until="=numberOfCompletedInstances >= 2"))
    run = start(d.process("start > vote > end", vote))
    run.decide("vote")
    assert run.waiting == ["vote", "vote"]
    run.decide("vote")
    assert (run.status, run.waiting) == ("completed", [])


def scenario_skip_condition_about_the_element_skips_only_that_iteration(start):
    work = d.job("work", d.each("[1, 2, 3]"), skip="=iterator.item == 2", outputs={"results": "=iterator.item"})
    assert start(d.process(RESULTS, "start > work > end", work)).variables["results"] == [1, 3]


def scenario_error_in_one_iteration_stops_the_loop_at_its_boundary(start):
    seen = []

    def work(step):
        seen.append(step.iterator["item"])
        if step.iterator["item"] == 2:
            raise Failure("Bad")

    loop = d.node("serviceTask", "work", d.each("[1, 2, 3]", sequential=True))
    run = start(d.process("start > work > end", loop, d.boundary("caught", "work", d.error("Bad"))), {"work": work})
    assert (run.status, run.path, seen) == ("completed", ["start", "work", "caught"], [1, 2])


def scenario_error_event_subprocess_in_a_loop_body_ends_only_its_iteration(start):
    def work(step):
        if step.iterator["item"] == 2:
            raise Failure("Bad")

    net = d.event_subprocess("net", d.error(), "start_net > end_net")
    body = d.subprocess("body", "start_body > work > end_body", net, d.each("[1, 2, 3]"))
    run = start(d.process("start > body > end", body), {"work": work})
    assert [run.path.count(id) for id in ("end_body", "end_net", "end")] == [2, 1, 1]


def scenario_boundary_timer_cancels_every_iteration(start):
    vote = d.node("userTask", "vote", d.each(count=2))
    run = start(d.process("start > vote > end", vote, d.boundary("late", "vote", d.timer("PT1H"))))
    assert run.waiting == ["late", "vote", "vote"]
    run.skip(3600)
    assert (run.status, run.path) == ("completed", ["start", "vote", "late"])


def scenario_standard_loop_honours_its_condition_maximum_and_test_before(start):
    def rounds(loop):
        diagram = d.process("start > count > end", d.node("serviceTask", "count", loop))
        return start(diagram, {"count": lambda step: {"n": step.vars["n"] + 1}}, {"n": 0}).variables["n"]

    assert rounds(d.repeat("=vars.n < 3")) == 3
    assert rounds(d.repeat("=true", maximum=2)) == 2
    assert rounds(d.repeat("=false")) == 1
    assert rounds(d.repeat("=false", test_before=True)) == 0
