"""The proof still holds when a variable that conditions compare has no value."""

from collections.abc import Iterator

from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Report, rule


@rule("warning", "performer", "dispatcher")
def check(case: Case) -> Iterator[Report]:
    consequences = (
        {"unmarked": "misses its mark", "double": "marks twice"}
        if case.role == "performer"
        else {"unmarked": "adds nothing"}
    )
    for flaw in case.proof.if_unset if case.proof else ():
        for step in flaw.run:
            if unset := [path for path, value in step.values.items() if value is None]:
                yield Report(
                    step.element,
                    step.line,
                    f"If {unset[0]} has no value, a run {consequences.get(flaw.verdict, 'gets stuck')}. "
                    "Draw the last case as a default flow, and not as the opposite condition.",
                    flaw.run,
                )
                break
