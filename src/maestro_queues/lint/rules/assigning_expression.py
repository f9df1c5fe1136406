"""No expression assigns to a variable."""

from collections.abc import Iterator

from maestro_queues.expressions.errors import AssignmentNotAllowed
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, rule


@rule("error", suppressible=False)
def check(case: Case) -> Iterator[Violation]:
    for site in case.sites:
        if isinstance(site.error, AssignmentNotAllowed):
            yield Violation(site.owner.id, site.line, f"In '{site.label}': {site.error}")
