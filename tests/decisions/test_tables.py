import os
import random
from itertools import product
from pathlib import Path

import pytest
from lxml import etree

from maestro_queues.diagram.dmn.coverage import gap, overlaps
from maestro_queues.diagram.dmn.deciding import decide
from maestro_queues.diagram.document import DiagramError
from maestro_queues.expressions.errors import EvaluationError
from tests.decisions.tables import NOW, decision, dmn, input_data, literal, read, result, results, table
from tests.engine.diagrams import tag

RULES = ("> 0 | 20", "> 1 | 30", "> 2 | 10", "> 3 | 20")


@pytest.mark.parametrize(
    ("policy", "aggregation", "all_match", "none_match"),
    [
        ("FIRST", None, 20, None),
        ("PRIORITY", None, 30, None),
        ("RULE ORDER", None, [20, 30, 10, 20], []),
        ("COLLECT", None, [20, 30, 10, 20], []),
        ("OUTPUT ORDER", None, [30, 10, 20, 20], []),
        ("COLLECT", "SUM", 80, None),
        ("COLLECT", "MIN", 10, None),
        ("COLLECT", "MAX", 30, None),
        ("COLLECT", "COUNT", 4, 0),
    ],
)
def test_hit_policies(policy, aggregation, all_match, none_match):
    logic = table(["x"], ["y:number:30, 10, 20"], *RULES, policy=policy, aggregation=aggregation)
    assert (result(logic, x=9), result(logic, x=0)) == (all_match, none_match)


def test_unique_and_any_fail_when_rules_clash():
    assert result(table(["x"], ["y"], *RULES), x=1) == 20
    assert result(table(["x"], ["y"], RULES[0], RULES[3], policy="ANY"), x=9) == 20
    for policy in (None, "ANY"):
        with pytest.raises(EvaluationError, match="rules 1 and 2 both match"):
            result(table(["x"], ["y"], *RULES, policy=policy), x=9)


@pytest.mark.parametrize(
    "version",
    [
        "http://www.omg.org/spec/DMN/20151101/dmn.xsd",
        "http://www.omg.org/spec/DMN/20180521/MODEL/",
        "https://www.omg.org/spec/DMN/20191111/MODEL/",
        "https://www.omg.org/spec/DMN/20211108/MODEL/",
        "https://www.omg.org/spec/DMN/20230324/MODEL/",
    ],
)
def test_a_decision_reads_those_that_it_requires_by_name_id_or_column(version):
    source = dmn(
        decision("Fee", literal("[Risk Band.rate, risk_band.band, rate * amount]"), "Risk Band"),
        decision("Risk Band", table(["amount"], ["band", "rate"], '> 10 | "high" | 0.07')),
        namespace=version,
    )
    assert results(source, amount=100) == {"Risk Band": {"band": "high", "rate": 0.07}, "Fee": [0.07, "high", 7]}


def test_a_knowledge_model_is_a_function():
    body = tag("encapsulatedLogic", tag("formalParameter", name="net", typeRef="number"), literal("net * 1.19"))
    needs = tag("knowledgeRequirement", tag("requiredKnowledge", href="#k"))
    model = tag("businessKnowledgeModel", body, id="k", name="With tax")
    assert results(dmn(model, decision("D", needs + literal("With tax(x)"))), x="10") == {"D": 11.9}


@pytest.mark.parametrize(
    ("inputs", "code"),
    [({"Tier": "a"}, "MissingInput"), ({"tier": "c"}, "NotAllowed"), ({"tier": ["a"]}, "WrongType")],
)
def test_bad_inputs_fail(inputs, code):
    with pytest.raises(EvaluationError) as caught:
        result(table(['tier:string:"a", "b"'], ["y"], "- | 1"), **inputs)
    assert caught.value.code == code


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([], "holds no decision"),
        ([decision("A", literal("1"), "B"), decision("B", literal("1"), "A")], "requires itself: A > B > A"),
        ([decision("A", literal("1"), "Gone")], "requires '#gone'"),
        ([decision("A", tag("context"))], "a boxed context"),
        ([decision("A", table(["x"], ["y"], "1 | 2 | 3"))], "one entry for each column"),
        ([decision("A", table(["x"], ["y"], policy="PRIORITY"))], "no output values"),
        ([decision("A", table(["x"], ["y"], aggregation="SUM"))], "need COLLECT"),
        ([decision("A", table(["x:money"], ["y"]))], "type 'money'"),
        ([decision("A", table(["x"], ["y:number"], '- | "high"'))], "is not a number"),
        ([input_data("x"), decision("A", table(["x"], ["y"], "Gold | 1"))], 'write "Gold"'),
        ([decision("A", literal("1").replace("n>", 'n expressionLanguage="juel">', 1))], "written in juel"),
    ],
)
def test_what_cannot_run_is_refused_at_load(parts, cause):
    with pytest.raises(DiagramError, match=cause):
        read(dmn(*parts))


def flaws(logic):
    (only,) = read(dmn(decision("D", logic)))
    return [(each.first.number, each.second.number, each.example) for each in overlaps(only)], gap(only)


def test_overlaps_and_gaps_come_with_an_example():
    assert flaws(table(["x"], ["y"], "<= 10 | 1", "[10..20] | 2", ">= 21 | 3")) == ([(1, 2, "x is 10")], "x is 20.5")
    assert flaws(table(["x:integer"], ["y"], "<= 20 | 1", ">= 21 | 3")) == ([], None)
    assert flaws(table(["x"], ["y"], '"a" | 1')) == ([], "x is any other text")
    assert flaws(table(['x:string:"a"'], ["y"], '"a" | 1')) == ([], None)
    assert flaws(table(["x"], ["y"], '"a" | 1', default="0")) == ([], None)
    assert flaws(table(["x"], ["y"], '<= date("2026-01-31") | 1', '>= date("2026-02-01") | 2')) == ([], None)
    assert flaws(table(["x"], ["y"], "> limit | 1", "< 5 | 2")) == ([], None)
    assert flaws(table(["x", "x"], ["y"], "< 5 | - | 1", "- | >= 5 | 2")) == ([], None)
    assert flaws(table(["x"], ["y"], "- | 1", "1 | 1", "2 | 2", policy="ANY")) == ([(1, 3, "x is 2")], None)


def test_overlaps_and_gaps_agree_with_running_the_table():
    rng, seen = random.Random(1), set()
    numbers = ["-", "< 1", "<= 1", "> 1", ">= 2", "[1..2]", "(1..2)", "not(2)", "1, 2", "!= 1"]
    words = ["-", "-", '"a"', '"a", "b"', 'not("a")']
    for _ in range(120):
        rules = [f"{rng.choice(numbers)} | {rng.choice(words)} | {n}" for n in range(rng.randint(1, 4))]
        collecting = read(dmn(decision("D", table(["x", "w"], ["y"], *rules, policy="COLLECT"))))
        cases = product((0, 1, 1.5, 2, 3), "abc")
        counts = {len(decide(collecting, {"x": x, "w": w}, NOW).fired[0].rules) for x, w in cases}
        clashes, missing = flaws(table(["x", "w"], ["y"], *rules))
        assert (bool(clashes), bool(missing)) == (max(counts) > 1, 0 in counts), rules
        seen.add((bool(clashes), bool(missing)))
    assert len(seen) == 4


def _kit_value(element):
    if (listed := element.find("{*}list")) is not None:
        return [_kit_value(each) for each in listed.findall("{*}item")]
    if (value := element.find("{*}value")) is None:
        return {each.get("name"): _kit_value(each) for each in element.findall("{*}component")}
    kind = value.get("{http://www.w3.org/2001/XMLSchema-instance}type", "").rpartition(":")[2]
    return (
        float(value.text)
        if kind in ("decimal", "double")
        else value.text == "true"
        if kind == "boolean"
        else value.text
    )


@pytest.mark.skipif("DMN_CORPUS" not in os.environ, reason="DMN_CORPUS is not set")
def test_the_cases_of_the_compatibility_kit():
    count = 0
    for file in Path(os.environ["DMN_CORPUS"]).glob("*-test-*.xml"):
        root = etree.parse(file).getroot()
        source = (file.parent / root.findtext("{*}modelName")).read_bytes()
        for case in root.findall("{*}testCase"):
            found = results(source, **{each.get("name"): _kit_value(each) for each in case.findall("{*}inputNode")})
            for wanted in case.findall("{*}resultNode"):
                assert found[wanted.get("name")] == _kit_value(wanted.find("{*}expected")), (file.name, case.get("id"))
                count += 1
    assert count >= 27
