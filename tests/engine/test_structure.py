"""The engine's core knows no element spec, and the package exports what its manual describes."""

import re
from pathlib import Path

import grimp

from maestro_queues import engine

PACKAGE = engine.__name__


def imports():
    graph = grimp.build_graph("maestro_queues", cache_dir=None)
    modules = graph.find_descendants(PACKAGE) | {PACKAGE}
    return {module: graph.find_modules_directly_imported_by(module) & modules for module in modules}


def test_only_loading_and_moving_know_the_element_specs():
    specs = f"{PACKAGE}.specs"
    knowing = {module for module, used in imports().items() if any(each.startswith(specs) for each in used)}
    outermost = {f"{PACKAGE}.{name}" for name in ("wiring", "program", "counterparts", "situation", "migration")}
    assert {module for module in knowing if not module.startswith(specs)} == outermost


def test_every_export_is_documented():
    manual = (Path(__file__).parents[2] / "docs/how-to/plugin.md").read_text("utf-8")
    assert set(engine.__all__) - set(re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]+`", manual)))) == set()
