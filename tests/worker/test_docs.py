import re
import shlex
import tomllib
from pathlib import Path

import pytest

from maestro_queues.cli.main import load_command
from maestro_queues.project.settings import Settings

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["crashes.md", "machines.md", "effects.md"])
def test_the_examples_are_valid(page):
    text = (DOCS / page).read_text()
    for settings in re.findall(r"```toml\n(.*?)```", text, re.DOTALL):
        Settings.model_validate(tomllib.loads(settings))
    for source in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(source, {})
    commands = re.findall(r"^\$ maestro-queues (.*)", text, re.MULTILINE)
    assert commands
    for line in commands:
        name, *words = shlex.split(line)
        command = load_command(name)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context(line, words)
