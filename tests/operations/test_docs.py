import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest

from maestro_queues.project.settings import Settings

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


def test_the_walk_through_gives_what_it_shows(cli, tmp_path):
    folder = shutil.copytree(ROOT / "bpmn" / "invoices", tmp_path / "invoices", ignore=shutil.ignore_patterns(".*"))
    cli("run", cwd=folder)
    [session] = blocks("how-to/operating.md", "console")
    for line, shown in re.findall(r"^\$ maestro-queues (.*)\n((?:(?!\$ ).*\n)*)", session, re.MULTILINE):
        done = cli(*shlex.split(line), cwd=folder)
        pattern = ".*".join(map(re.escape, re.split(r"\.\.\.\n?", shown)))
        assert done.returncode == 0 and re.fullmatch(pattern, done.stdout, re.DOTALL), done
    assert "purchase order" not in cli("items", "failures", "invoices", cwd=folder).stdout


@pytest.mark.parametrize("page", ["how-to/sensitive.md", "how-to/retention.md"])
def test_the_settings_shown_are_valid(page):
    [example] = blocks(page, "toml")
    [queue] = Settings.model_validate(tomllib.loads(example)).queues.values()
    assert queue.sensitive or queue.retention
