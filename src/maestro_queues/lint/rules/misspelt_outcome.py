"""The values that itemOutcome is compared with or given are spelt as handlers spell them."""

from collections.abc import Iterator
from difflib import get_close_matches

from maestro_queues.diagram.sites import Site, literal_text
from maestro_queues.diagram.vocabulary import OUTCOME, OUTCOMES
from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Violation, rule

_SYNONYMS = {"postpone": "defer", "postponed": "defer", "succeeded": "success", "failed": "failure"}


@rule("error", "performer")
def check(case: Case) -> Iterator[Violation]:
    analysis = case.diagram.analysis
    ids = analysis.outcome_ids
    known = f"The outcomes are {', '.join(OUTCOMES)}."
    for site in case.sites:
        if miswritten := _miswritten(case, site, ids):
            right = min(ids, key=lambda each: each not in case.diagram.variables)
            yield Violation(
                site.owner.id, site.line, f"'{site.label}' reads {miswritten}, which nothing sets. Write vars.{right}."
            )
        for word in sorted(analysis.outcomes_compared(site.owner.id, site.kind)):
            # A diagram may add outcomes of its own, so only a near miss is a mistake.
            if word not in OUTCOMES and (meant := _meant(word)):
                message = f'\'{site.label}\' compares {OUTCOME} with "{word}". Write "{meant}". {known}'
                yield Violation(site.owner.id, site.line, message)
    for node in case.diagram.nodes.values():
        for row in node.outputs:
            word = (row.var in ids and literal_text(row.value or "")) or ""
            if word and word not in analysis.outcome_words:
                cure = f'Write "{meant}".' if (meant := _meant(word)) else "No condition names it."
                yield Violation(node.id, row.line, f"'{node.label}' sets {OUTCOME} to \"{word}\". {cure} {known}")


def _miswritten(case: Case, site: Site, ids: frozenset[str]) -> str | None:
    """The outcome without `vars.`, or in other letter case. It reads as null, so every item takes the default flow."""
    if not site.steers:
        return None
    written = {row.var for node in case.diagram.nodes.values() for row in node.outputs}
    unknown = set(site.keys_read("vars")) - ids - written - case.diagram.variables.keys()
    names = {name: f"vars.{name}" for name in unknown} | {str(path[0]): str(path[0]) for path in site.usage.reads}
    return min(
        (text for name, text in names.items() if name.casefold().replace("_", "") == OUTCOME.casefold()), default=None
    )


def _meant(word: str) -> str | None:
    folded = word.strip().casefold()
    return _SYNONYMS.get(folded) or next(iter(get_close_matches(folded, OUTCOMES, 1, 0.72)), None)
