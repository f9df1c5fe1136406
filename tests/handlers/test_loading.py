import importlib
import sys
from textwrap import dedent

import pytest

from maestro_queues import handler
from maestro_queues.errors import Invalid
from maestro_queues.handlers.loading import BadHandlers, load_handlers


@pytest.fixture
def load(tmp_path, own_imports):
    def write_and_load(code, name="steps.py"):
        (tmp_path / "steps.py").write_text("from maestro_queues import handler\n" + dedent(code))
        importlib.invalidate_caches()
        return load_handlers(tmp_path, name)

    return write_and_load


@pytest.mark.parametrize("name", ["steps.py", "steps"])
def test_id_wins_over_name_and_name_over_type(load, name):
    code = """
        by_id = handler("post")(lambda task: "id")
        by_name = handler("Post it")(handler("Send it")(lambda task: "name"))
        by_type = handler(type="Job")(lambda task: "type")
    """
    find = load(code, name).find
    found = [find("post", "Post it", "Job"), find("x", "Post it", "Job"), find("x", "Send it"), find("x", "", "Job")]
    assert [each.function(None) for each in found] == ["id", "name", "name", "type"]
    assert find("x", "", None) is None


def test_wrappers_and_partials_are_the_ones_called_and_other_globals_are_left_alone(load):
    code = """
        import functools

        def with_session(function):
            return functools.wraps(function)(lambda task: function(task, "session"))

        @with_session
        @handler("a")
        def a(task, session): return session

        b = handler("b")(functools.partial(lambda system, task: system, "erp"))

        class Lazy:
            def __getattr__(self, name): raise RuntimeError("connects")

        client = Lazy()
    """
    handlers = load(code)
    assert [handlers.find(each).function(None) for each in "ab"] == ["session", "erp"]


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("import no_such_module", r"ModuleNotFoundError.*steps.py, line 2"),
        ("def broken(:", r"SyntaxError.*line 2"),
        ("raise SystemExit(3)", "SystemExit"),
        ("@handler\ndef a(task): pass", r'Write @handler\("element_id"\)'),
        ('@handler("a")\ndef a(): pass', r"must take one argument: def a\(task\)"),
        ('@handler("a")\ndef a(task): pass\n@handler("a")\ndef b(task): pass', "Two functions"),
    ],
)
def test_mistake_is_named(load, code, reason):
    with pytest.raises(Invalid, match=reason):
        load(code)


def test_missing_file_is_named(tmp_path):
    with pytest.raises(BadHandlers, match=r"absent\.py does not exist"):
        load_handlers(tmp_path, "absent.py")


@pytest.mark.parametrize("options", [{"timeout": 0}, {"timeout": "soon"}, {"type": "Job"}])
def test_bad_declaration_is_refused(options):
    with pytest.raises(Invalid):
        handler("a", **options)


READS_A_GLOBAL = 'SYSTEM = "real"\na = handler("a")(lambda task: SYSTEM)'


def test_module_that_a_test_imports_later_is_the_one_that_runs(load):
    handlers = load(READS_A_GLOBAL)
    importlib.import_module("steps").SYSTEM = "fake"
    assert handlers.find("a").function(None) == "fake"


def test_module_that_a_test_imported_first_is_the_one_that_runs(load, tmp_path):
    load(READS_A_GLOBAL, "steps")
    sys.modules["steps"].SYSTEM = "fake"
    assert load_handlers(tmp_path, "steps.py").find("a").function(None) == "fake"


def test_file_named_like_a_loaded_module_does_not_take_its_place(tmp_path, own_imports):
    (tmp_path / "json.py").write_text("from maestro_queues import handler\n" + READS_A_GLOBAL)
    assert load_handlers(tmp_path, "json.py").find("a") is not None
    assert hasattr(sys.modules["json"], "loads")


def test_edit_within_the_same_second_is_seen(load):
    results = [load(f'a = handler("a")(lambda task: {number})').find("a").function(None) for number in (1, 2)]
    assert results == [1, 2]


def test_what_an_import_prints_is_not_a_result(load, capsys):
    load('print("hello")')
    assert capsys.readouterr() == ("", "hello\n")
