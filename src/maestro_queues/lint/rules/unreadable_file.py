"""Each file is a BPMN 2.0 diagram that can be read."""

from collections.abc import Iterator

from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, rule


@rule("error", suppressible=False)
def check(case: Case) -> Iterator[Violation]:
    # The reader raises this one, before there is a diagram to look at.
    yield from ()
