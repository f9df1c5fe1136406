"""Variables, mappings and scripts."""

from tests.engine import diagrams as d
from tests.engine.driver import returning


def scenario_defaults_take_their_declared_types(start):
    declared = d.variables(
        d.variable("count", "integer", "3"),
        d.variable("rate", "double", "0.5"),
        d.variable("open", "boolean", "True"),
        d.variable("code", "string", "007"),
        d.variable("rows", "json", "[1]"),
        d.variable("blank", "number", ""),
        d.variable("shaped", "jsonSchema", schema={"type": "object"}),
    )
    expected = {"count": 3, "rate": 0.5, "open": True, "code": "007", "rows": [1], "blank": None, "shaped": None}
    assert expected.items() <= start(d.process(declared, "start > end")).variables.items()


def scenario_inputs_come_by_name_and_the_start_event_copies_them(start):
    declared = d.variables(d.variable("k7", name="weight", direction="input"), d.variable("v2", name="weight"))
    diagram = d.process(declared, d.node("startEvent", "start", d.mapping(v2="=vars.k7 * 2")), "start > end")
    run = start(diagram, inputs={"weight": 4, "undeclared": "kept"})
    assert {"k7": 4, "v2": 8, "undeclared": "kept"}.items() <= run.variables.items()


def scenario_each_row_sees_the_rows_before_it(start):
    literal = {"source": "41", "type": "integer"}
    listed = {"source": '{"sum": "=vars.b", "text": "as is"}', "type": "json"}
    run = start(d.process("start > set > end", d.assign("set", a=literal, b="=vars.a + 1", c=listed)))
    assert run.variables["c"] == {"sum": 42, "text": "as is"}


def scenario_bare_handler_sets_variables_by_name(start):
    diagram = d.process(d.variables(d.variable("v1", name="total")), "start > work > end")
    run = start(diagram, {"work": returning({"total": 5, "extra": [1]})})
    assert (run.variables["v1"], run.variables["extra"]) == (5, [1])


def scenario_typed_handler_gets_inputs_and_its_result_is_mapped(start):
    outputs = {"whole": "=result", "bare": "=total", "deep": "=result.total", "unsourced": {}, "problem": "=Error"}
    work = d.job("work", inputs={"JobArguments": {"n": "=vars.n + 1"}}, outputs=outputs)
    run = start(d.process("start > work > end", work), {"work": lambda step: {"total": step.inputs["n"]}}, {"n": 1})
    expected = {"whole": {"total": 2}, "bare": 2, "deep": 2, "unsourced": {"total": 2}, "problem": None}
    assert expected.items() <= run.variables.items()


def scenario_result_fields_cannot_hide_the_variables(start):
    work = d.job("work", outputs={"seen": "=vars.n"})
    run = start(d.process("start > work > end", work), {"work": returning({"vars": {"n": "forged"}})}, {"n": 1})
    assert run.variables["seen"] == 1


def scenario_writes_of_parallel_branches_all_survive_the_join(start):
    gates = [d.gateway("parallel", id) for id in ("fork", "join")]
    diagram = d.process("start > fork > a > join > end", "fork > b > join", *gates)
    handlers = {"a": returning({"left": 1, "rows": [3, 4]}), "b": returning({"right": 2})}
    run = start(diagram, handlers, {"rows": [1, 2], "left": 0, "right": 0})
    assert {"left": 1, "right": 2, "rows": [3, 4]}.items() <= run.variables.items()


def scenario_payload_keys_mean_nothing_to_the_serializer(start):
    payload = {"typename": "Decimal", "kind": "Timer", "due": "soon", "format": 9, "tokens": [{"typename": "UUID"}]}
    run = start(d.process("start > look > end", d.node("userTask", "look")), inputs={"payload": payload})
    run.decide("look")
    assert (run.status, run.variables["payload"]) == ("completed", payload)


def scenario_scripts_return_in_every_convention(start):
    diagram = d.process(
        "start > designer > earlier > second > first > wrapped > end",
        d.script("designer", "return vars.n + 1", args={"vars": "=vars"}, a="=result.response"),
        d.script(
            "earlier", "return {response: n * 2}", type="BPMN.ScriptTask", args={"n": "=vars.a"}, b="=result.response"
        ),
        d.script("second", "return vars.b + 1", version="v2", c="=result"),
        d.script("first", "return vars.c + 1", version=None, e="=this.result"),
        d.script("wrapped", "return {response: 1}", f="=result.response"),
    )
    expected = {"a": 2, "b": 4, "c": 5, "e": 6, "f": {"response": 1}}
    assert expected.items() <= start(diagram, inputs={"n": 1}).variables.items()


def scenario_script_cannot_assign_a_variable(start):
    run = start(
        d.process("start > s > end", d.script("s", "vars.rows.push(2); vars.n = 9")), inputs={"n": 1, "rows": []}
    )
    assert (run.status, run.variables["n"], run.variables["rows"]) == ("completed", 1, [])


def scenario_javascript_condition_uses_javascript_truth(start):
    diagram = d.process(
        "start > gate > end_no",
        d.gateway("exclusive", "gate", default="end_no"),
        d.flow("gate", "end_yes", "=js:vars.v"),
    )
    assert [start(diagram, inputs={"v": v}).path[-1] for v in ([], "", 0, "x")] == [
        "end_yes",
        "end_no",
        "end_no",
        "end_yes",
    ]
