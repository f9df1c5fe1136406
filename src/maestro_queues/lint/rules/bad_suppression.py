"""A suppression names a rule, and gives its reason."""

from collections.abc import Iterator

from maestro_queues.errors import did_you_mean
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, all_rules, rule
from maestro_queues.lint.suppression import find_suppressions


@rule("error", suppressible=False)
def check(case: Case) -> Iterator[Violation]:
    rules = all_rules()
    for each in find_suppressions(case.diagram):
        if each.rule not in rules:
            cure = did_you_mean(each.rule, rules) or " Write: lint-ignore RULE: REASON"
            yield Violation(each.element, each.line, f"lint-ignore names '{each.rule}', which is not a rule.{cure}")
        elif not rules[each.rule].suppressible:
            yield Violation(
                each.element, each.line, f"{each.rule} cannot be suppressed, since the diagram would not run. Mend it."
            )
        elif not each.reason:
            yield Violation(
                each.element, each.line, f"A suppression needs its reason. Write: lint-ignore {each.rule}: REASON"
            )
