import pytest

from maestro_queues.expressions.expression import compile_value
from maestro_queues.expressions.javascript import compile_script


def words(usage):
    return {word for path, word in usage.compares if path == ("vars", "x")}


@pytest.mark.parametrize("prefix", ["=", "=js:"])
@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('vars.x == "a"', {"a"}),
        ("'a' !== vars.x", {"a"}),
        ('vars["x"] === "a" || vars?.x === "b"', {"a", "b"}),
        ('vars.x == "a" && vars.y == "b"', {"a"}),
        ('vars.y == "b" ? vars.x == "a" : "c"', {"a"}),
        ('vars.x?.trim().toLowerCase() == "a"', {"a"}),
        ('vars.x.toUpperCase() == "A"', {"a"}),
        ('(vars.x ?? "c") == "a"', {"a"}),
        ('String(vars.x) == "a"', {"a"}),
        ('["a", "b"].includes(vars.x)', {"a", "b"}),
        ('["a"].indexOf(vars.x) != -1', {"a"}),
        ('vars.x.startsWith("a")', {"a"}),
        ('!(vars.x == "a")', {"a"}),
        ('vars.x.y == "a"', set()),
        ('vars.x[vars.y] == "a"', set()),
        ('vars.y[vars.x] == "a"', set()),
        ('vars.x + "a"', set()),
        ("vars.y == 'vars.x == \"a\"'", set()),
    ],
)
def test_words_that_a_value_is_compared_with(prefix, source, expected):
    assert words(compile_value(prefix + source).usage) == expected


@pytest.mark.parametrize("source", ['vars.x.Equals("a")', 'string.Equals("a", vars.x)', '["a"].Contains(vars.x)'])
def test_comparisons_as_c_sharp_writes_them(source):
    assert words(compile_value(f"={source}").usage) == {"a"}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('switch (vars.x) { case "a": return "c"; case "b": switch (vars.y) { case "d": } }', {"a", "b"}),
        ("return (vars.x) === `a`", {"a"}),
        ('return `${vars.x === "a" ? {b: 1}.b : `${vars.x === "c"}`}`', {"a", "c"}),
        ('return typeof vars.x === "string"', set()),
        ('return /"/.test(vars.y) && vars.x === "a"', {"a"}),
        ('return vars.y / 2 > 1 && vars.x === "a" && 4 / 2', {"a"}),
    ],
)
def test_comparisons_in_a_script(source, expected):
    assert words(compile_script(source).usage) == expected


@pytest.mark.parametrize(
    "source",
    [
        '// vars.x === "success"\nreturn 1',
        '/* vars.x === "success" */',
        "return 'vars.x === \"success\"'",
        'return `vars.x === "success" ${1} vars.x`',
        'return /vars.x === "success"/',
        'return other.vars.x === "success"',
    ],
)
def test_strings_and_comments_count_for_nothing(source):
    usage = compile_script(source).usage
    assert (usage.reads, usage.compares, "vars" in usage.names) == (set(), set(), False)


def test_a_script_knows_what_it_reads():
    usage = compile_script("return [...vars.a, vars.b?.[0].c.trim(), vars.d[k].e, `${bindings.f}`]").usage
    assert usage.reads == {("vars", "a"), ("vars", "b", 0, "c"), ("vars", "d"), ("bindings", "f")}


@pytest.mark.parametrize(
    ("text", "expected"),
    [("=Error.code", True), ("=js:Error?.code", True), ('=js:"Error"', False), ("=js:new Error(1).name", False)],
)
def test_only_a_name_in_code_is_read(text, expected):
    assert ("Error" in compile_value(text).usage.names) is expected


@pytest.mark.parametrize("prefix", ["=", "=js:"])
@pytest.mark.parametrize("error", [{"code": "X"}, '{"code": "X"}'])
def test_a_caught_error_can_be_parsed_whether_or_not_it_is_text(prefix, error):
    assert compile_value(f"{prefix}JSON.parse(vars.e).code").evaluate({"vars": {"e": error}}) == "X"
