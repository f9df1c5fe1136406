from zoneinfo import ZoneInfo

import pytest

from maestro_queues.diagram.document import DiagramError
from maestro_queues.expressions.errors import EvaluationError
from tests.decisions.tables import NOW, decision, dmn, input_data, literal, read, result, results, table

DATA = {"n": 5, "price": "19.99", "day": "2026-01-31", "none": None, "order": {"lines": [{"qty": 2}, {"qty": 3}]}}


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("0.1 + 0.2", 0.3),
        ("price * 3", 59.97),
        ("12345678901234567.88 + .01", "12345678901234567.89"),
        ("1 / 3", 1 / 3),
        ("-2 ** 2 + 10 / 4 * 2 - n", 4),
        ("[1 / 0, none + 1, none > 1, none = null, order.missing]", [None, None, None, True, None]),
        ("[true and none, false and none, true or none, not(none)]", [None, False, True, None]),
        ('if n between 1 and 5 then "a\\"b" + "\\d" else "c"', 'a"b\\d'),
        ("[n in [1..5), n in (1..5], n in (1, 5), n in [1, 2], n in > 4]", [False, True, True, False, True]),
        ("[sum(order.lines.qty), order.lines[-1].qty, order.lines[3], count(order.lines)]", [5, 3, None, 2]),
        ("[some l in order.lines satisfies l.qty > 2, every l in order.lines satisfies l.qty > 2]", [True, False]),
        ("for l in order.lines return {a: l.qty, b: a * 2}.b", [4, 6]),
        ('max("9.50", "10.25")', 10.25),
        ("[decimal(2.345, 2), round half up(2.345, 2), floor(-1.5), modulo(-7, 3)]", [2.34, 2.35, -2, 2]),
        ('date(day) + duration("P1M")', "2026-02-28"),
        ("[(today() - date(day)).days, day of week(day), day.year]", [160, "Saturday", 2026]),
        ('years and months duration(date("2008-07-11"), today()).years', 17),
        ('@"2026-01-01T10:00:00Z" = date and time("2026-01-01T11:00:00+01:00")', True),
        ('time("23:30:00") + @"PT1H"', "00:30:00"),
        ('[substring("foobar", -2, 1), upper case("a"), string(1.50)] // a comment', ["a", "A", "1.50"]),
    ],
)
def test_expressions(written, expected):
    assert result(literal(written), **DATA) == expected


@pytest.mark.parametrize(
    ("entry", "passing", "failing"),
    [
        ("-", [1, "a", None], []),
        ("<= 1000", [1000, "999.99", -1], [1000.01, "1000.000000000000000001", None]),
        ("]1..5[", [2], [1, 5]),
        ("[-1.5..5), > 10, 7", [-1.5, 7, 11], [5, 10]),
        ('"a,b", "c"', ["a,b", "c"], ["a", "C", None]),
        ('not("a", "b")', ["c", None], ["a"]),
        ("not(< 3)", [3], [2, None]),
        ("null", [None], [0, ""]),
        ("!= 2", [1], [2.0]),
        ("true", [True, "TRUE"], [False, None]),
        ("> limit * 2", [21], [20]),
        ('starts with(?, "DE") and string length(?) = 4', ["DE12"], ["DE1", "FR12"]),
        ('[date("2026-01-01")..date("2026-01-31")]', ["2026-01-31", "2026-01-31T17:00:00Z"], ["2026-02-01"]),
        ('< duration("P1D")', ["PT23H"], ["PT24H"]),
    ],
)
def test_input_entries(entry, passing, failing):
    logic = table(["x"], ["y"], f"{entry} | true")
    assert [each for each in (*passing, *failing) if result(logic, x=each, limit=10)] == passing


@pytest.mark.parametrize(
    ("entry", "value"),
    [("> 1000", "1,500.00"), ("> 1000", True), ("true", "yes"), ('< date("2026-01-01")', "01/02/2025"), ("1", [1])],
)
def test_a_clash_of_types_fails_and_does_not_fire_the_last_rule(entry, value):
    with pytest.raises(EvaluationError, match="rule 1, column 'x'") as caught:
        result(table(["x"], ["y"], f"{entry} | 1", "- | 2", policy="FIRST"), x=value)
    assert caught.value.code == "WrongType"
    assert str(value) not in str(caught.value)


@pytest.mark.parametrize("written", ["10 ** 9999", "10 ** 400", "date(n, 13, 1)", "n.year", "[1..2]"])
def test_what_has_no_value_is_an_evaluation_error(written):
    with pytest.raises(EvaluationError, match="In the decision 'D'"):
        result(literal(written), n=5)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ('matches(?, "a")', "function 'matches' is not supported"),
        ("? instance of number", "'instance of' is not supported"),
        ("xs[item > 1]", "Filters are not supported"),
        ("function(a) a", "not supported"),
        ('date("2026-02-30")', "is not a date"),
        ("substring(?)", "takes 2 or 3 arguments"),
        ("== 1", "single ="),
        ("“gold”", "straight double quotes"),
        ("> 1,000", "A comma separates tests"),
        ("[1..", "ends too soon"),
        pytest.param("(" * 2000, "nested too deeply", id="deep"),
    ],
)
def test_feel_that_we_do_not_run_is_refused_at_load(entry, cause):
    with pytest.raises(DiagramError, match=f"rules.dmn:3: In 'D', rule 1, column 'x' is .*{cause}"):
        read(dmn(decision("D", table(["x"], ["y"], f"{entry} | 1"))))


def test_declared_names_may_hold_keywords_and_signs():
    names = {"Date and Place": 1, "Pre-bureau risk": 2, "Applicant's age": 3}
    source = dmn(*map(input_data, names), decision("D", literal("Date and Place+Pre-bureau  risk - Applicant's age")))
    assert results(source, **names) == {"D": 0}


def test_a_time_without_an_offset_is_in_the_zone_of_the_run():
    source = dmn(decision("D", literal('now() = date and time("2026-07-10T18:30:00")')))
    assert results(source, NOW.astimezone(ZoneInfo("Asia/Tokyo"))) == {"D": True}
    assert results(source) == {"D": False}
