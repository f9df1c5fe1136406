"""The validator: a proof that every run of a performer marks once, and the rules of the pattern. No database."""

from maestro_queues.lint.checking import lint_bytes, lint_diagram
from maestro_queues.lint.files import Checked, lint_paths
from maestro_queues.lint.finding import Finding, RunStep

__all__ = ["Checked", "Finding", "RunStep", "lint_bytes", "lint_diagram", "lint_paths"]
