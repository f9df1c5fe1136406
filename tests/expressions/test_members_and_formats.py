"""What C# or a locale would answer is answered, or is an error. It is never quietly something else."""

import pytest

from maestro_queues.expressions.errors import EvaluationError
from maestro_queues.expressions.expression import compile_value

NAMES = {"vars": {"n": 5000, "day": "2026-07-10T14:05:00Z", "yes": True, "order": {}, "rows": [1]}}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("=vars.n.Value > 1000", True),
        ("=[vars.n.HasValue, vars.unset.HasValue]", [True, False]),
        ("=[vars.order.Value, vars.order.a.b, vars.rows[3]]", [None, None, None]),
        ('=vars.day.ToString("dd/MM/yyyy")', "10/07/2026"),
        ("=vars.day.ToString(\"ddd d MMMM 'at' h:mm tt\")", "Fri 10 July at 2:05 PM"),
        (
            '=string.Format("{0:yyyy-MM-dd}|{1,6}|{1,-9:N1}|{2}", vars.day, vars.n, vars.yes)',
            "2026-07-10|  5000|5,000.0  |True",
        ),
        ("=[vars.yes.ToString(), Convert.ToString(vars.yes), vars.yes.toString()]", ["True", "True", "true"]),
        ('=js:"a".localeCompare("b")', -1),
    ],
)
def test_values(text, expected):
    assert compile_value(text).evaluate(NAMES) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("=vars.day.Year", "text has no member 'Year'"),
        ("=vars.rows.Lenght", "Did you mean 'Length'"),
        ("=vars.n.Date", "a number has no member"),
        ('=vars.day.ToString("d")', "date format is not known"),
        ('=vars.day.ToString("yyyy zzz")', "date format is not known"),
        ('="12.5".ToString("N2")', "needs a number or an ISO date"),
        ('=string.Format("{0;5}", 1)', "a slot of the format"),
        ('=js:new Date(vars.day).toLocaleDateString("en-GB")', "no locale support"),
        ("=js:vars.n.toLocaleString(undefined, {minimumFractionDigits: 2})", "no locale support"),
        ('=js:"a".localeCompare("b", "sv")', "no locale support"),
    ],
)
def test_errors(text, cause):
    with pytest.raises(EvaluationError, match=cause):
        compile_value(text).evaluate(NAMES)
