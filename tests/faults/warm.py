"""Imported by the server that forks programs. It builds what a command would build at its start."""

import gc
from functools import cache

from maestro_queues.cli import main
from maestro_queues.expressions.expression import compile_condition
from maestro_queues.lint.rule import all_rules
from tests import reuse

main.load_command = cache(main.load_command)
for name in main.COMMANDS:
    main.load_command(name)
all_rules()
compile_condition("=vars.ready == true")
reuse.copy_new_sqlite_schemas()
reuse.sqlite_schema("head")
gc.freeze()
