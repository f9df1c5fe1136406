"""Writes a working project from the pattern's starter files."""

import os
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from maestro_queues.errors import Conflict, Invalid, NotFound, did_you_mean
from maestro_queues.patterns.pattern import load_pattern

# A repository that gains a project usually has these already, and the project works without ours.
_OPTIONAL = frozenset({"README.md", ".gitignore"})


@dataclass(frozen=True, kw_only=True)
class Starter:
    roles: tuple[str, ...]
    written: tuple[str, ...]
    kept: tuple[str, ...]
    """Files that were there already, and are unchanged."""


def write_starter(folder: Path, variants: Iterable[str] = ()) -> Starter:
    """Write all of the project or none of it. No file is ever overwritten."""
    adaptations = _adaptations(list(variants))
    files = _files(adaptations, _unique_name(folder))
    present = [name for name in files if os.path.lexists(folder / name)]
    if clashes := [name for name in present if name not in _OPTIONAL]:
        raise Conflict(f"{folder} already holds {', '.join(clashes)}. Nothing was written: choose another folder.")
    written: list[str] = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in (name for name in files if name not in present):
            with (folder / name).open("xb") as file:
                written.append(name)
                file.write(files[name])
    except OSError as error:
        for name in written:
            (folder / name).unlink()
        cause = "it is a file" if os.path.isfile(folder) else error.strerror  # noqa: PTH113 - Path's may raise
        raise Invalid(f"Cannot write a project in {folder}: {cause}. Choose another folder.") from error
    return Starter(roles=tuple(adaptations), written=tuple(written), kept=tuple(present))


def _adaptations(chosen: list[str]) -> dict[str, list[str]]:
    """Each role to write, with the variants that adapt it."""
    pattern = load_pattern()
    known = pattern.variants
    for name in chosen:
        if name not in known:
            raise NotFound(f"There is no variant '{name}'.{did_you_mean(name, known)} Choose from: {', '.join(known)}.")
    roles = {role for name in chosen for role in known[name].roles} or set(pattern.roles)
    for name in chosen:
        if (role := known[name].adapts) and role not in roles:
            raise Invalid(f"The variant '{name}' adapts the {role}, which this project would lack. Leave one out.")
    return {role: [name for name in known if name in chosen and known[name].adapts == role] for role in sorted(roles)}


def _unique_name(folder: Path) -> str:
    """Starter projects have queues of one name, and must not take each other's items if they share a database."""
    words = re.findall(r"\w+", folder.resolve().name)
    return "-".join([*words, ""])[:60] + secrets.token_hex(3)


def _files(adaptations: dict[str, list[str]], project: str) -> dict[str, bytes]:
    folder = load_pattern().folder
    starter = folder / "starter"
    templates = Environment(
        loader=FileSystemLoader(starter), undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    choices = {
        "project": project,
        "dispatcher": "dispatcher" in adaptations,
        "performer": "performer" in adaptations,
        "defers": "no-defer" not in adaptations.get("performer", ()),
    }
    rendered = ["maestro.toml", "README.md", *(["handlers.py"] if choices["performer"] else [])]
    files = {name: templates.get_template(f"{name}.jinja").render(choices).encode() for name in rendered}
    for role, names in adaptations.items():
        files[f"{role}.bpmn"] = (folder / f"{'-'.join([role, *names])}.bpmn").read_bytes()
    for name in ("orders.csv", "order.schema.json", ".gitignore"):
        files[name] = (starter / name.lstrip(".")).read_bytes()
    return files
