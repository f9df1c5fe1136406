"""What import-linter cannot check about the source's structure."""

import ast
import re
import tomllib
from graphlib import CycleError, TopologicalSorter

import grimp
import pytest

from tests.schema import OWNERS, SOURCE

FILES = {
    ".".join(path.relative_to(SOURCE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.rglob("*.py")
}


@pytest.fixture(scope="module")
def trees():
    return {name: ast.parse(path.read_text("utf-8")) for name, path in FILES.items()}


def imports_in(tree):
    """Each name that is imported from a module of ours, with that module."""
    return [
        (node.module, alias.name)
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module in FILES
        for alias in node.names
    ]


def test_no_modules_import_one_another_in_a_circle():
    graph = grimp.build_graph("maestro_queues", exclude_type_checking_imports=True, cache_dir=None)
    try:
        TopologicalSorter({each: graph.find_modules_directly_imported_by(each) for each in graph.modules}).prepare()
    except CycleError as error:
        pytest.fail(" is imported by ".join(error.args[1]))


def test_names_are_imported_from_the_modules_that_define_them(trees):
    passed_on = {
        module: {
            alias.asname or alias.name
            for node in ast.walk(tree)
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
        }
        for module, tree in trees.items()
    }
    second_hand = [
        f"{importer} takes {name} from {module}"
        for importer, tree in trees.items()
        for module, name in imports_in(tree)
        if name in passed_on[module] and f"{module}.{name}" not in FILES
    ]
    assert second_hand == []


def test_every_owner_of_tables_has_its_contract():
    contracts = tomllib.loads((SOURCE.parents[1] / "pyproject.toml").read_text("utf-8"))["tool"]["importlinter"]
    protected = {
        each["protected_modules"][0]: each["allowed_importers"]
        for each in contracts["contracts"]
        if each["type"] == "protected"
    }
    assert protected == {f"maestro_queues.{owner}.tables": [f"maestro_queues.{owner}"] for owner in OWNERS}


def test_no_package_writes_to_another_ones_table(trees):

    assert [
        name
        for name, tree in trees.items()
        for handle in {each for module, each in imports_in(tree) if module.endswith(".read_only")}
        if re.search(
            rf"\b(insert|insert_new|update|delete)\({handle}\b|\b{handle}\.(insert|update|delete)\(", ast.unparse(tree)
        )
    ] == []


def test_rows_are_locked_only_where_the_lock_order_accounts_for_it(trees):
    """To lock items or instances, call the `locking` modules. Before adding to this list, read `store/locks.py`."""
    locking = {name.partition(".")[2] for name, tree in trees.items() if "with_for_update" in ast.unparse(tree)}
    assert locking == {
        *("store.locks", "queues.locking", "runtime.locking"),
        # These never wait.
        *("queues.intervene", "runtime.recovery", "intake.dispatch_files", "intake.removal", "operations.removal"),
        # These lock a row of their own first, as they would a job's name.
        *("intake.cursor", "operations.sample_first"),
        # This waits for nothing afterwards.
        "operations.comments",
    }
