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


def test_only_the_loader_knows_the_element_specs():
    specs = f"{PACKAGE}.specs"
    knowing = {module for module, used in imports().items() if any(each.startswith(specs) for each in used)}
    assert {module for module in knowing if not module.startswith(specs)} == {f"{PACKAGE}.wiring", f"{PACKAGE}.program"}


def test_every_export_is_documented():
    manual = (Path(__file__).parents[2] / "docs/how-to/plugin.md").read_text("utf-8")
    assert set(engine.__all__) - set(re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]+`", manual)))) == set()
