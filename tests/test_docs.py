"""The manual's own examples, tables and links."""

import re
import shlex
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

from maestro_queues.cli.main import build_app, load_command
from maestro_queues.project.settings import DispatcherSettings, IntakeSettings, QueueSettings, Settings
from maestro_queues.queues.moves import Move
from maestro_queues.runtime.moves import InstanceMove
from tests.program import run_from_scratch

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), *sorted((ROOT / "bpmn").rglob("*.md"))]
MANUAL = [path.relative_to(ROOT).as_posix() for glob in ("docs/*.md", "docs/*/*.md") for path in ROOT.glob(glob)]
STEP = re.compile(
    r'```console\n(?P<console>.*?)```|```\w+ title="(?P<file>[^"]+)"\n(?P<content>.*?)```'
    r"|Change `(?P<old>[^`]+)` to `(?P<new>[^`]+)` in `(?P<changed>[^`]+)`",
    re.DOTALL,
)


def page(name):
    return (ROOT / name).read_text("utf-8")


@pytest.mark.parametrize("name", ["README.md", "docs/tutorial.md"])
def test_following_the_page_word_for_word_gives_what_it_shows(tmp_path, name):
    folder, commands = tmp_path, 0
    for step in STEP.finditer(page(name)):
        if step["file"]:
            (folder / step["file"]).write_text(step["content"], "utf-8")
        elif step["changed"]:
            path = folder / step["changed"]
            path.write_bytes(path.read_bytes().replace(step["old"].encode(), step["new"].encode()))
        for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", step["console"] or "", re.MULTILINE):
            program, *arguments = shlex.split(line)
            if program == "cd":
                folder /= arguments[0]
                continue
            done, commands = run_from_scratch(*arguments, cwd=folder), commands + 1
            pattern = ".*".join(map(re.escape, re.split(r"\.\.\.\n?", shown)))
            assert re.fullmatch(pattern, done.stderr + done.stdout, re.DOTALL) if shown else done.returncode == 0, done
    assert commands >= 2


def test_the_chart_is_the_state_table():
    assert state_chart(Move, "new: add") in page("docs/reference/queues.md")
    assert state_chart(InstanceMove, "running: start") in page("docs/architecture.md")


def state_chart(moves, start):
    arrows = [
        f"    {source} --> {move.target}: {move.name.lower().replace('_', ' ')}"
        for move in moves
        for source in move.sources
    ]
    return "\n".join(["```mermaid", "stateDiagram-v2", f"    [*] --> {start}", *arrows, "```"])


@pytest.mark.parametrize(
    ("heading", "model"),
    [
        ("The project", Settings),
        ("`[queues", QueueSettings),
        ("`[dispatchers", DispatcherSettings),
        ("Reading", IntakeSettings),
    ],
)
def test_every_setting_is_listed_with_its_default(heading, model):
    [section] = [part for part in page("docs/reference/settings.md").split("\n## ") if part.startswith(heading)]
    listed = dict(re.findall(r"^\| `(\w+)` \| (?:`(.+?)` )?\|", section, re.MULTILINE))
    elsewhere = {"queues", "dispatchers"} | (set() if model is IntakeSettings else set(IntakeSettings.model_fields))
    assert set(listed) == {field.alias or name for name, field in model.model_fields.items()} - elsewhere
    required = {"diagram": "d"} if model is DispatcherSettings else {}
    defaults = tomllib.loads("\n".join(f"{key} = {value}" for key, value in listed.items() if value))
    assert model.model_validate(defaults | required).model_dump() == model.model_validate(required).model_dump()


def test_the_settings_example_is_valid():
    [example] = re.findall(r"```toml\n(.*?)```", page("docs/reference/settings.md"), re.DOTALL)
    assert Settings.model_validate(tomllib.loads(example)).queues["invoices"].max_retries == 2


def test_every_command_is_listed():
    from typer.main import get_command

    commands = get_command(build_app()).commands
    assert [
        name
        for name in commands
        if not re.search(f"^\\| .*`{name}[` ]", page("docs/reference/commands.md"), re.MULTILINE)
    ] == []


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for source in PAGES:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", source.read_text("utf-8"), flags=re.DOTALL)
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            path = source.parent / target if target else source
            assert path.exists(), f"{source.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], source
    assert [name for name in MANUAL if f"({name})" not in page("README.md")] == []


@pytest.mark.parametrize("name", sorted(MANUAL))
def test_the_settings_and_commands_that_a_page_shows_are_valid(name):
    text = page(name)
    for settings in re.findall(r"```toml\n(.*?)```", text, re.DOTALL):
        whole = tomllib.loads(settings)
        for section in (*whole.pop("env", {}).values(), whole):
            Settings.model_validate(section)
    for source in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        compile(source, name, "exec")
    for line in re.findall(r"^(?:\$ |    )?maestro-queues ([^>#\n]*)", text, re.MULTILINE):
        first, *words = shlex.split(line)
        command = load_command(first)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context(line, words)


@pytest.mark.parametrize("package", ["", ".client", ".testing", ".lint", ".registry", ".project", ".patterns"])
def test_the_python_api_lists_every_public_name(package):
    [row] = re.findall(
        f"^\\| [^|]*`{package or 'maestro_queues'}`.*", page("docs/reference/python-api.md"), re.MULTILINE
    )
    assert set(import_module(f"maestro_queues{package}").__all__) <= set(re.findall(r"`(\w+)", row))
