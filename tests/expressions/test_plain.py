import copy
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from maestro_queues.expressions.errors import AssignmentNotAllowed, EvaluationError, ExpressionSyntaxError
from maestro_queues.expressions.expression import compile_template, compile_value
from maestro_queues.expressions.functions import FUNCTIONS
from maestro_queues.expressions.methods import METHOD_NAMES
from maestro_queues.expressions.tree import Binary, Constant, Path, Unary
from maestro_queues.jsondata import dumps, plain

SCOPE = {
    "vars": {
        "n": 7,
        "price": 2.5,
        "yes": True,
        "name": " Ação Ltd ",
        "code": "INV-42",
        "digits": "42",
        "rows": [{"kg": 3}, {"kg": 4}],
        "tags": ["a", "b"],
        "order": {"due date": "2026-01-02", "Count": 9, "1": "one"},
        "caught": '{"code": "Busy"}',
    },
    "Action": "Approve",
}


def value(text, scope=SCOPE):
    return compile_value(text).evaluate(scope)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("vars.n", "vars.n"),
        ("", ""),
        ('=jsonString:{"a": "=b"}', '{"a": "=b"}'),
        ("= \tvars.n\n", 7),
        ("=Action", "Approve"),
        ("=vars.rows[1].kg", 4),
        ("=vars.rows[vars.rows.Count - 1].kg", 4),
        ("=vars.rows[-1]", None),
        ("=vars.rows[2].kg", None),
        ('=vars.order["due date"]', "2026-01-02"),
        ("=vars.order[1]", "one"),
        ("=vars.order.Count", 9),
        ("=vars.caught.code", "Busy"),
        ("=vars.unset.deeper", None),
        ("=1 + 2 * 3 - 4", 3),
        ("=10 - 3 - 2", 5),
        ("=vars.n / 2", 3.5),
        ("=8 / 2", 4),
        ("=-vars.n % 4", -3),
        ("=1.5m * 2", 3.0),
        ('="n: " + vars.n + vars.unset + vars.yes + 2.0', "n: 7true2"),
        ("=vars.n >= 7 && vars.price < 3 || false", True),
        ("=!vars.unset", True),
        ("=vars.n === 7.0", True),
        ("=vars.yes == 1", False),
        ("=[true] == [1]", False),
        ("=vars.code != 42", True),
        ("=vars.unset > 0 || vars.unset <= 0", False),
        ('="2026-01-02" < "2026-02-01"', True),
        ("=false && 1 / 0 > 1", False),
        ("=vars.n > 9 ? 1 : vars.n > 5 ? 2 : 3", 2),
        ("=vars.unset ?? 0 ?? 1", 0),
        ("=vars.unset?.Trim().ToLower()", None),
        (r'="a\n\u00e9\ud83d\ude00\\"', "a\né😀\\"),
        (r'=@"C:\in ""x"""', 'C:\\in "x"'),
        ("={a: vars.n, 'b c': [null]}", {"a": 7, "b c": [None]}),
        ("=vars.name.Trim().ToUpper()", "AÇÃO LTD"),
        ('=vars.code.StartsWith("inv", StringComparison.OrdinalIgnoreCase)', True),
        ('=vars.code.includes("inv")', False),
        ('="a-a-a".Replace("-", "+") + "a-a-a".replace("-", "+")', "a+a+aa+a-a"),
        ("=vars.code.Substring(1, 2) + vars.code.substring(1, 2) + vars.code.slice(-2)", "NVN42"),
        ("=vars.code.Split('-')[1].PadLeft(5, '0')", "00042"),
        ("=vars.code.Length + vars.tags.length + vars.tags.Count()", 10),
        ('=vars.tags.Contains("b") && vars.order.ContainsKey("1") && vars.yes.Equals(true)', True),
        ('=string.Join("/", vars.tags) + vars.tags.join()', "a/ba,b"),
        ('=string.Format("{{{0}}} {1:N2} {2:D3}", "{1}", 1234.565, 7)', "{{1}} 1,234.57 007"),
        ("=string.IsNullOrEmpty(vars.unset) && string.Empty == ''", True),
        ("=[Math.Round(2.5), Math.round(2.5), Math.Round(2.5, MidpointRounding.AwayFromZero)]", [2, 3, 3]),
        ("=Math.Round(2.675, 2)", 2.68),
        ("=Convert.ToDecimal(vars.digits) + int.Parse('1')", 43),
        ("=vars.price.toFixed(2)", "2.50"),
        ("=JSON.parse(JSON.stringify(vars.rows))[0].kg", 3),
    ],
)
def test_value(text, expected):
    assert dumps(value(text)) == dumps(expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("=vars.digits == 42", "text is compared with a number"),
        ("=vars.digits > 5", "Convert.ToDecimal"),
        ('="True" != vars.yes', "text is compared with a boolean"),
        ("=vars.unset + 1", "default with ??"),
        ('="false" && true', "true or false is needed"),
        ("=1 % 0", "divides by zero"),
        ("=1e300 * 1e300", "too large"),
        ("=vars.unset.Trim()", "called on null"),
        ("=vars.n.Trim()", "a number has no method Trim"),
        ("=vars.code.Substring(3, 9)", "outside the text"),
        ("=vars.code.Contains(1)", "cannot work with"),
        ("=vars.code.PadLeft(999999999999)", "longer than"),
        ('="x".PadLeft(9000000).Replace(" ", "   ")', "longer than"),
        ("=datafabric.Loan.amount", "cloud service"),
    ],
)
def test_data_that_gives_no_sure_answer_is_an_error(text, cause):
    with pytest.raises(EvaluationError, match="Cannot evaluate") as caught:
        value(text)
    assert cause in str(caught.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("=", "ends too early"),
        ("=(1 + 2", "ends too early"),
        ("==1", "unexpected"),
        ("=${flag}", "vars.name"),
        ("=vars.a OrElse vars.b", "||"),
        ("=vars.a == “x”", "straight quotes"),
        ('=vars.a == "x', "quote is closed"),
        (r'="C:\docs"', "backslash"),
        ("=vars.a.Contians(1)", "Did you mean 'Contains'"),
        ("=vars.rows.Any(row => row.kg > 1)", "=js:"),
        ("=DateTime.Now", "=js:"),
        ("=__import__('os')", "no '__import__'"),
        ("=1e999", "too large"),
        pytest.param("=" + "!" * 5000 + "true", "nests more than", id="deep"),
        pytest.param("=" + "1+" * 100_000 + "1", "longer than", id="long"),
    ],
)
def test_a_mistake_is_found_before_anything_runs(text, cause):
    with pytest.raises(ExpressionSyntaxError) as caught:
        compile_value(text)
    assert cause in str(caught.value)
    assert not isinstance(caught.value, AssignmentNotAllowed)


@pytest.mark.parametrize("text", ['=vars.a = "x"', "=vars.a += 1", "=(vars.a = 1) && true", "=js:vars.a.b = 1"])
def test_an_assignment_is_told_from_other_mistakes(text):
    with pytest.raises(AssignmentNotAllowed, match="Compare with =="):
        compile_value(text)


@pytest.mark.parametrize("path", ["vars.__class__", "vars.keys"])
def test_python_attributes_are_out_of_reach(path):
    assert value(f"={path}") is None


@pytest.mark.parametrize("path", ["vars.code.__len__", "vars.n.real"])
def test_python_attributes_are_no_members_of_text_or_numbers(path):
    with pytest.raises(EvaluationError, match="has no member"):
        value(f"={path}")


@pytest.mark.parametrize("prefix", ["=", "=js:"])
def test_iterator_reads_the_innermost_loop_or_one_by_depth(prefix):
    text = prefix + "[iterator.item, iterator[0].item]"
    assert value(text, {"iterator": [{"item": "outer"}, {"item": "inner"}]}) == ["inner", "outer"]
    assert value(text, {"iterator": {"item": 1}}) == [1, 1]


def test_the_tree_is_the_same_however_a_comparison_is_written():
    tree = Binary("==", Path(("vars", "a")), Constant("x"))
    for text in ('=vars.a == "x"', "=(vars['a'] === 'x')", '=js:vars.a === "x";'):
        assert compile_value(text).tree == tree
    assert compile_value("=js:!(vars.a < -1)").tree == Unary("!", Binary("<", Path(("vars", "a")), Constant(-1)))
    assert compile_value("=js:vars.a + 1 > 2").tree is None


@pytest.mark.parametrize("prefix", ["=", "=js:"])
def test_reads_are_the_fixed_paths(prefix):
    expression = compile_value(prefix + 'vars.a.b.trim() + vars.rows[0]["k"] + vars.map[vars.key] + "vars.text"')
    assert expression.reads == {("vars", "a", "b"), ("vars", "rows", 0, "k"), ("vars", "map"), ("vars", "key")}


def test_a_template_evaluates_its_leaves_once_and_shares_nothing_between_runs():
    template = compile_template({"a": ["=vars.text", "plain", 1], "=vars.key": {}})
    first = template.evaluate({"vars": {"text": "=1 + 1"}})
    assert first == {"a": ["=1 + 1", "plain", 1], "=vars.key": {}}
    first["=vars.key"]["changed"] = True
    assert template.evaluate({})["=vars.key"] == {}
    assert template.reads == {("vars", "text")}


def test_the_patterns_own_conditions_load_no_parser():
    program = (
        "import sys; from maestro_queues.expressions.expression import compile_value;"
        "compile_value('=vars.itemOutcome == \"defer\"'); print({'lark', 'quickjs'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


OPERANDS = [None, True, 0, -3, 2.5, 1e307, 10**400, "", "7", "x y", "F2", "{0}", [], [1, "a", None], [[1]], {"a": 1}]


@pytest.mark.parametrize("call", [*(f"a.{name}" for name in sorted(METHOD_NAMES)), *FUNCTIONS])
def test_any_arguments_give_json_or_an_evaluation_error(call):
    operands = copy.deepcopy(OPERANDS)
    for arguments in ("", "b", "b, a", "a, b, b"):
        expression = compile_value(f"={call}({arguments})")
        for a in operands:
            for b in operands:
                try:
                    result = expression.evaluate({"a": a, "b": b})
                except EvaluationError:
                    continue
                assert plain(result) == result
    assert operands == OPERANDS


WORDS = "a b 1 2.5 1e307 'x' '7' null true [ ] ( ) { } , : ? ?? . ?. ! - + * / % == < && || = Count Trim()"


@given(st.lists(st.sampled_from(WORDS.split()), max_size=7), st.sampled_from(OPERANDS), st.sampled_from(OPERANDS))
def test_any_text_gives_json_or_one_of_our_errors(words, a, b):
    try:
        result = value("=" + " ".join(words), {"a": a, "b": b})
    except (ExpressionSyntaxError, EvaluationError):
        return
    assert plain(result) == result


@pytest.mark.parametrize("form", [*(f"a {sign} b" for sign in ["+", "-", "*", "/", "%", "==", "<"]), "a[b]", "-a"])
def test_any_operands_give_json_or_an_evaluation_error(form):
    for a in OPERANDS:
        for b in OPERANDS:
            try:
                result = value(f"={form}", {"a": a, "b": b})
            except EvaluationError:
                continue
            assert plain(result) == result


def combined(parts):
    return st.builds("{} {} {}".format, parts, st.sampled_from("+-*"), parts) | parts.map("({})".format)


SUMS = st.recursive(st.sampled_from(["1", "-2", "0.5", "vars.n", "vars.price", "9 % 4", "vars.n / 2"]), combined)


@given(SUMS, SUMS, st.sampled_from(["<", "<=", "==", "!="]))
def test_arithmetic_and_precedence_agree_with_javascript(left, right, comparison):
    text = f"!vars.yes || {left} {comparison} {right} && true ? {left} : {right}"
    assert value(f"={text}") == pytest.approx(value(f"=js:{text}"))
