"""The tables of every package."""

import importlib
from pathlib import Path

import maestro_queues
from maestro_queues.store.columns import metadata

SOURCE = Path(maestro_queues.__file__).parent
OWNERS = sorted(path.parent.name for path in SOURCE.glob("*/tables.py"))


def whole_schema():
    for owner in OWNERS:
        importlib.import_module(f"maestro_queues.{owner}.tables")
    return metadata
