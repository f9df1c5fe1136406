import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest
from lxml import html
from typer.testing import CliRunner

from maestro_queues.cli.commands.lint import app
from tests.engine import diagrams as d

ROOT = Path(__file__).parents[2]
PERFORMERS = Path(__file__).parent / "performers"
GOOD, BAD = PERFORMERS / "ok__canonical.bpmn", PERFORMERS / "unmarked__early_exit_branch.bpmn"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lint(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_warnings_fail_only_when_strict():
    assert (lint(GOOD).exit_code, lint(GOOD, "--strict").exit_code, lint(BAD).exit_code) == (0, 1, 1)


@pytest.mark.parametrize("path", [".", "nowhere.bpmn"])
def test_no_diagram_is_exit_2(cli, path):
    result = cli("lint", path)
    assert (result.returncode, result.stdout) == (2, "")
    assert "No diagram was found" in result.stderr


def test_json():
    (finding,) = [each for each in json.loads(lint(BAD, "--format", "json").stdout) if each["severity"] == "error"]
    assert finding["file"] == BAD.as_posix()
    assert (finding["rule"], finding["element"], finding["line"]) == ("unmarked-path", "end_skipped", 23)
    assert finding["trace"] == ["start", "look_up", "duplicate_gate", "end_skipped"]
    assert finding["run"][2]["values"] == {"vars.isDuplicate": True}


def test_folders_are_walked_and_a_bad_file_does_not_stop_the_rest(tmp_path):
    for name in ("a/broken.bpmn", "a/b/Z.BPMN", ".venv/x.bpmn", "node_modules/x.bpmn", "notes.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(BAD.read_bytes()[: 400 if "broken" in name else None])
    result = lint(".", "a/b/Z.BPMN", "gone.bpmn", "--json")
    errors = [(each["file"], each["rule"]) for each in json.loads(result.stdout) if each["severity"] == "error"]
    assert errors == [
        ("a/broken.bpmn", "unreadable-file"),
        ("a/b/Z.BPMN", "unmarked-path"),
        ("gone.bpmn", "unreadable-file"),
    ]
    assert "3 errors and 1 warning in 3 files." in result.stderr


def test_the_pattern_option_gives_the_role():
    Path("plain.bpmn").write_bytes(d.process("start > work > end"))
    assert (lint("plain.bpmn").exit_code, lint("plain.bpmn", "--pattern", "performer").exit_code) == (0, 1)


def test_sarif():
    shutil.copy(BAD, "my #1 é.bpmn")
    log = json.loads(lint(".", "--format", "sarif").stdout)
    (run,) = log["runs"]
    assert (log["version"], run["tool"]["driver"]["name"]) == ("2.1.0", "maestro-queues")
    for result in run["results"]:
        assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]
    (result,) = [each for each in run["results"] if each["level"] == "error"]
    place = result["locations"][0]["physicalLocation"]
    assert re.fullmatch(r"[\w.%]+", place["artifactLocation"]["uri"], re.ASCII)
    assert (unquote(place["artifactLocation"]["uri"]), place["region"]) == ("my #1 é.bpmn", {"startLine": 23})
    steps = [step["location"] for step in result["codeFlows"][0]["threadFlows"][0]["locations"]]
    assert [step["logicalLocations"][0]["name"] for step in steps] == [
        "start",
        "look_up",
        "duplicate_gate",
        "end_skipped",
    ]
    assert "isDuplicate = true" in steps[2]["message"]["text"]


def test_a_clean_run_is_still_a_sarif_log():
    clean = PERFORMERS / "ok__error_event_subprocess_marks.bpmn"
    assert json.loads(lint(clean, "--format", "sarif").stdout)["runs"][0]["results"] == []


def test_names_from_the_diagram_stay_text():
    name = "50%\n::error::\x9b2J {0} [a](b)"
    Path("a,b.bpmn").write_bytes(
        d.process("start > end", d.node("endEvent", "end", name=name), d.variables(d.variable("queueItem")))
    )
    annotations = lint(".", "--format", "github").stdout.splitlines()
    assert all(line.startswith("::error file=a%2Cb.bpmn,line=") for line in annotations)
    assert "title=unmarked-path (end)::A run can end at '50%25 ::error::\\x9b2J" in annotations[-1]
    assert "%0A1. 'start' starts" in annotations[-1]
    text = lint(".").stdout
    assert "\x9b" not in text
    assert "\n::" not in text
    assert (
        "{{0}} \\[a\\](b)"
        in json.loads(lint(".", "--format", "sarif").stdout)["runs"][0]["results"][-1]["message"]["text"]
    )


def test_the_page_draws_the_run_and_keeps_names_as_text():
    source = (ROOT / "bpmn/invoices/performer.bpmn").read_text(encoding="utf-8")
    source = re.sub(r'(id="postpone") name="[^"]*"', r'\1 name="&lt;script&gt;"', source).replace(
        '"postpone"', '"wait"'
    )
    Path("p.bpmn").write_text(source, encoding="utf-8")
    Path("empty.bpmn").touch()
    page = html.fromstring(lint(".", "--format", "html").stdout)
    (article,) = page.xpath("//article[contains(h3, 'unmarked-path')]")
    assert article.xpath(".//svg")
    assert "'<script>' completes" in article.xpath("ol/li/text()")
    assert page.xpath("//h2/text()") == ["empty.bpmn", "p.bpmn"]
    assert not page.xpath("//script | //*[@src or @href]")


def test_it_loads_no_database_and_no_engine():
    script = "import sys; from maestro_queues.lint import lint_paths; lint_paths(sys.argv[1:]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, ROOT / "bpmn"], text=True).split()
    assert "lxml" in loaded
    assert not {"sqlalchemy", "SpiffWorkflow"} & set(loaded)


def test_the_commit_hook_takes_diagrams_and_settings():
    hook = (ROOT / ".pre-commit-hooks.yaml").read_text(encoding="utf-8")
    files = re.compile(re.search(r"files: '(.*)'", hook)[1])
    assert list(filter(files.search, ["a/p.BPMN", "a/maestro.toml", "pyproject.toml"])) == [
        "a/p.BPMN",
        "a/maestro.toml",
    ]
    assert lint(ROOT / "bpmn/invoices/maestro.toml").stderr.endswith("in 2 files.\n")


def test_the_example_in_the_manual():
    shutil.copy(PERFORMERS / "double__task_after_mark_falls_into_net.bpmn", "performer.bpmn")
    result = lint("performer.bpmn")
    assert f"$ maestro-queues lint performer.bpmn\n{result.stdout}{result.stderr}```" in (
        ROOT / "docs/how-to/lint.md"
    ).read_text(encoding="utf-8")
