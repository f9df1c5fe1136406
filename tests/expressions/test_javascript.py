import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from maestro_queues.expressions.errors import EvaluationError, ExpressionSyntaxError
from maestro_queues.expressions.expression import compile_value
from maestro_queues.expressions.javascript import compile_script, run_script
from maestro_queues.expressions.sandbox import Sandbox

SCOPE = {"vars": {"n": 2, "rows": [1, 2, 3], "text": "Ação 😀\u2028\t\"'`${n}"}, "this": {"result": 5}}
ENDLESS = "() => { while (true); }"


@pytest.fixture
def sandbox():
    own = Sandbox()
    yield own
    own.close()


def run(sandbox, code, seconds=60):
    return sandbox.run(code, {}, seconds=seconds, megabytes=64)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("vars.rows.map(row => row * vars.n)", [2, 4, 6]),
        ("{a: vars.n}", {"a": 2}),
        ("vars.text // as it is", SCOPE["vars"]["text"]),
        ("const twice = vars.n * 2; twice + 1", 5),
        ("return vars.n;", 2),
        ("vars.unset", None),
        ("this.result", 5),
        ("`${vars.n} left`", "2 left"),
        ("vars['n'] + Object.keys(vars).length", 5),
        ("vars.hasOwnProperty('rows')", True),
        ("({...vars}).n", 2),
        ("globalThis['va' + 'rs'].n", 2),
        ("'vars.n = 1'", "vars.n = 1"),
        ("new Date(2026, 0, 2)", "2026-01-02T00:00:00.000Z"),
    ],
)
def test_expression(source, expected):
    assert compile_value(f"=js:{source}").evaluate(SCOPE) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("return {response: amount > 500}", {"response": True}),
        ("console.log('hello')", None),
        ("const amount = 1; return amount", 1),
        ("return await Promise.resolve(amount)", 900),
    ],
)
def test_script(source, expected):
    assert run_script(source, {"amount": 900}) == expected


def test_a_script_changes_neither_its_data_nor_the_next_script():
    data = {"vars": {"rows": [1]}}
    run_script("vars.rows.push(2); globalThis.left = 1; Array.prototype.left = 1", data)
    assert data == {"vars": {"rows": [1]}}
    assert run_script("return [typeof left, typeof [].left]", {}) == ["undefined", "undefined"]


def test_a_long_whole_number_keeps_its_digits():
    data = {"ids": [12345678901234567891, 2**53 - 1, 1e30]}
    assert run_script("return [ids, 'No. ' + ids[0], ids[1] - 1]", data) == [
        data["ids"],
        "No. 12345678901234567891",
        2**53 - 2,
    ]


@pytest.mark.parametrize("error", [None, {"code": "Busy"}])
def test_the_steps_error_does_not_hide_the_class_of_that_name(error):
    assert run_script("return Error", {"Error": error}) == error
    for source in ("throw new Error('No stock')", "throw Error('No stock') // this"):
        with pytest.raises(EvaluationError, match="No stock"):
            run_script(source, {"Error": error})


def test_only_the_variables_that_a_script_names_are_sent():
    assert run_script("return vars.n", {"vars": {"n": 1, "other": object()}, "metadata": object()}) == 1


@pytest.mark.parametrize(
    ("source", "code", "message"),
    [
        ("throw new Error('No stock')", "Error", "No stock"),
        ("throw {code: 'Busy', message: 'Later'}", "Busy", "Later"),
        ("throw 'words'", "ScriptError", "words"),
        ("return nothing.here", "ReferenceError", "nothing is not defined"),
        ("\nreturn a b", "SyntaxError", "line 2"),
        ("return {total: 0 / 0}", "RangeError", "NaN"),
        ("return '\\0'", "ScriptError", "NUL"),
        ("return '\\ud800'", "ScriptError", "broken Unicode"),
        ("const a = {}; a.a = a; return a", "TypeError", "circular"),
        ("let a = []; for (let i = 0; i < 99; i++) a = [a]; return a", "ScriptError", "64 levels"),
        ("await new Promise(() => {})", "ScriptError", "nothing settles"),
        ("const f = () => f() + 1; f()", "RangeError", "stack"),
        ("return 'x'.repeat(1e8)", "ScriptOutOfMemory", "64 MB"),
        ("const all = []; while (true) all.push({n: all.length})", "ScriptOutOfMemory", "64 MB"),
    ],
)
def test_a_failure_has_a_code_and_a_cause(source, code, message):
    with pytest.raises(EvaluationError, match=message) as caught:
        run_script(source, {})
    assert caught.value.code == code
    assert run_script("return 1", {}) == 1


def test_there_are_no_files_and_no_network(tmp_path):
    names = ["require", "process", "std", "os", "fetch", "XMLHttpRequest"]
    assert run_script("return names.filter(name => name in globalThis)", {"names": names}) == []
    (tmp_path / "module.js").write_text("export const x = 1;")
    with pytest.raises(EvaluationError, match="could not load module"):
        run_script("return await import(path)", {"path": str(tmp_path / "module.js")})


@pytest.mark.parametrize("text", ["=js:", "=js:vars.a >", "=js:'open", pytest.param("=js:" + "(" * 50_000, id="deep")])
def test_bad_syntax_is_found_when_compiling(text):
    with pytest.raises(ExpressionSyntaxError):
        compile_value(text)


def test_checking_syntax_runs_nothing():
    assert compile_script("}); while (true); (function () {").code


@pytest.mark.parametrize("code", [ENDLESS, "() => Array(2 ** 32 - 1).join('')"])
def test_an_endless_script_is_killed(sandbox, code):
    run(sandbox, "() => 0")
    (child,) = sandbox._children
    with pytest.raises(EvaluationError, match=r"more than 0\.2 s"):
        run(sandbox, code, seconds=0.2)
    assert child.process.poll() is not None
    assert run(sandbox, "() => 1") == 1


def test_endless_scripts_hold_up_nobody_else(sandbox, monkeypatch):
    monkeypatch.setattr("maestro_queues.expressions.sandbox._CORES", 1)
    with ThreadPoolExecutor() as threads:
        endless = threads.submit(run, sandbox, ENDLESS)
        while not sandbox._children:
            assert not endless.done()
        assert list(threads.map(lambda n: run(sandbox, f"() => {n}"), range(20))) == list(range(20))
        assert not endless.done()
        sandbox.close()
        assert isinstance(endless.exception(), EvaluationError)


def test_a_child_that_died_while_idle_is_replaced(sandbox):
    run(sandbox, "() => 0")
    (child,) = sandbox._children
    child.process.kill()
    child.process.wait()
    assert run(sandbox, "() => 1") == 1


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such signals")
def test_a_signal_to_stop_the_worker_leaves_its_children_working(sandbox):
    run(sandbox, "() => 0")
    (child,) = sandbox._children
    child.process.send_signal(signal.SIGINT)
    child.process.send_signal(signal.SIGTERM)
    assert run(sandbox, "() => 1") == 1
    assert sandbox._children == {child}


def test_a_busy_child_dies_with_its_parent():
    # The child is given the parent's standard error, so that pipe closes only when both have ended.
    program = f"""
import queue, subprocess
subprocess.DEVNULL = None
from maestro_queues.expressions.sandbox import Sandbox
sandbox = Sandbox()
sandbox.run("() => 0", {{}}, seconds=60, megabytes=64)
try:
    next(iter(sandbox._children)).ask(b'{{"code": "{ENDLESS}", "memory": 9999999}}\\t{{}}\\n', 0.2)
except queue.Empty:
    print("busy", flush=True)
    input()
"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", program], text=True, **pipes) as parent:
        assert parent.stdout.readline() == "busy\n"
        parent.kill()
        assert parent.communicate(timeout=30)[1] == ""
