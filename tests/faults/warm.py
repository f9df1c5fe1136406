"""Imported by the server that forks programs. It builds what every worker would build at its start."""

import gc

from maestro_queues.cli.main import load_command
from maestro_queues.expressions.expression import compile_condition
from maestro_queues.lint.rule import all_rules

load_command("work")
all_rules()
compile_condition("=vars.ready == true")
gc.freeze()
