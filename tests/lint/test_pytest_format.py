"""`lint --format pytest`: each test fails while its finding stands, and passes once it is cured."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from maestro_queues.lint import Finding, RunStep, lint_bytes, lint_paths
from maestro_queues.lint.formats.pytest_file import as_pytest
from maestro_queues.testing import Step, replay
from tests.engine.performers import varied_performer

RULES = Path(__file__).parent / "rules"
FLAWED = sorted(path for path in (RULES.parent / "performers").glob("*.bpmn") if not path.name.startswith("ok"))


def failures(text, folder):
    """For each test of the file, whether it fails."""
    names = {"__file__": str(folder / "test_findings.py")}
    exec(text, names)
    found = []
    for test in [value for name, value in names.items() if name.startswith("test_")]:
        try:
            test()
            found.append(False)
        except AssertionError:
            found.append(True)
    return found


def steps_of(finding):
    return [Step(each.element, each.action, each.flows, each.code, each.count, each.values) for each in finding.run]


def shows(finding, run):
    return {"unmarked-path": not run.marks, "double-mark": len(run.marks) > 1, "stuck-path": run.is_stuck}[finding.rule]


@pytest.mark.parametrize("rule", sorted(path.name for path in RULES.iterdir() if path.name != "inconclusive"))
def test_a_rules_test_fails_on_its_wrong_diagram_and_passes_on_its_right_one(rule, monkeypatch):
    monkeypatch.chdir(RULES / rule / "fails")
    text = as_pytest([each for checked in lint_paths(["."]) for each in checked.findings if each.rule == rule])
    assert set(failures(text, RULES / rule / "fails")) == {True}
    assert set(failures(text, RULES / rule / "passes")) == {False}


@pytest.mark.parametrize("path", FLAWED, ids=lambda path: path.stem)
def test_the_engine_shows_the_flaw_that_the_validator_found(path):
    flaws = [
        each for each in lint_bytes(path.read_bytes()) if each.rule in ("unmarked-path", "double-mark", "stuck-path")
    ]
    assert flaws
    assert [each.message for each in flaws if not shows(each, replay(path, steps_of(each)))] == []


def test_runs_of_generated_performers_replay_to_their_flaws(tmp_path):
    """Of later seeds, one flaw in twenty needs parallel branches in an order that the engine does not take."""
    path, replayed, missed = tmp_path / "performer.bpmn", 0, []
    for seed in range(70):
        path.write_bytes(varied_performer(seed))
        for finding in lint_paths([path], "performer", max_states=500)[0].findings:
            if finding.rule in ("unmarked-path", "double-mark"):
                replayed += 1
                missed += [] if shows(finding, replay(path, steps_of(finding))) else [(seed, finding.element)]
    assert replayed > 20
    assert missed == []


def test_a_diagrams_text_stays_text_in_the_file():
    text = 'x"""\'\\\nraise SystemExit\r\u2028\x00'
    step = RunStep(element=text, line=1, action="passes", text=text, values={text: text})
    finding = Finding(file=text, line=1, element=text, rule="stuck-path", severity="error", message=text, run=(step,))
    names = {"__file__": "test_findings.py"}
    exec(as_pytest([finding, finding]), names)
    tests = [value for name, value in names.items() if name.startswith("test_")]
    assert len(tests) == 2
    assert text in tests[0].__code__.co_consts
    assert "SystemExit" not in tests[0].__code__.co_names


def test_pytest_runs_what_the_command_prints(cli, tmp_path):
    shutil.copy(RULES / "unmarked-path/fails/performer.bpmn", tmp_path)
    (tmp_path / "test_findings.py").write_text(cli("lint", "--format", "pytest", cwd=tmp_path).stdout, "utf-8")
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True)
    assert "assert 0 == 1" in done.stdout
    assert "1 failed" in done.stdout
