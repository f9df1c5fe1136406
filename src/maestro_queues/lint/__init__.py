"""The validator: a proof that every run of a performer marks once, and the rules of the pattern. No database."""

from maestro_queues.lint.case import Role
from maestro_queues.lint.checking import lint_bytes, lint_diagram, lint_performer
from maestro_queues.lint.files import Checked, lint_paths
from maestro_queues.lint.finding import Finding, Step
from maestro_queues.lint.proof.prover import MAX_STATES
from maestro_queues.lint.rule import Rule, all_rules

__all__ = [
    "MAX_STATES",
    "Checked",
    "Finding",
    "Role",
    "Rule",
    "Step",
    "all_rules",
    "lint_bytes",
    "lint_diagram",
    "lint_paths",
    "lint_performer",
]
