"""The values that itemOutcome is compared with or given are spelt as handlers spell them."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from maestro_queues.lint.case import Case
from maestro_queues.lint.rule import Report, rule
from maestro_queues.lint.sites import Site
from maestro_queues.lint.vocabulary import OUTCOME, ids_of
from maestro_queues.patterns.pattern import load_pattern

_SYNONYMS = {"postpone": "defer", "postponed": "defer", "succeeded": "success", "failed": "failure"}


@rule("error", "performer")
def check(case: Case) -> Iterator[Report]:
    ids, outcomes = ids_of(case.diagram, OUTCOME), load_pattern().outcomes
    known = f"The outcomes are {', '.join(outcomes)}."
    named = set(outcomes)
    for site in case.sites:
        if miswritten := _miswritten(case, site, ids):
            right = min(ids, key=lambda each: each not in case.diagram.variables)
            yield Report(
                site.owner.id, site.line, f"'{site.label}' reads {miswritten}, which nothing sets. Write vars.{right}."
            )
        for word in _compared(site, ids):
            named.add(word)
            # A diagram may add outcomes of its own, so only a near miss is a mistake.
            if word not in outcomes and (meant := _meant(word, outcomes)):
                message = f'\'{site.label}\' compares {OUTCOME} with "{word}". Write "{meant}". {known}'
                yield Report(site.owner.id, site.line, message)
    for node in case.diagram.nodes.values():
        for row in node.outputs:
            word = _literal(row.value or "") if row.var in ids else ""
            if word and word not in named:
                cure = f'Write "{meant}".' if (meant := _meant(word, outcomes)) else "No condition names it."
                yield Report(node.id, row.line, f"'{node.label}' sets {OUTCOME} to \"{word}\". {cure} {known}")


def _miswritten(case: Case, site: Site, ids: set[str]) -> str | None:
    """The outcome without `vars.`, or in other letter case. It reads as null, so every item takes the default flow."""
    if site.kind != "condition":
        return None
    written = {row.var for node in case.diagram.nodes.values() for row in node.outputs}
    unknown = set(site.names("vars")) - ids - written - case.diagram.variables.keys()
    names = {name: f"vars.{name}" for name in unknown} | {str(path[0]): str(path[0]) for path in site.reads}
    return min(
        (text for name, text in names.items() if name.casefold().replace("_", "") == OUTCOME.casefold()), default=None
    )


def _compared(site: Site, ids: set[str]) -> Iterator[str]:
    if site.kind != "condition":
        return
    subject = rf"vars\??\.(?:{'|'.join(map(re.escape, ids))})\b(?:\??\.\w+\(\))*"
    for pattern in (
        rf"{subject}\s*(?:[=!]==?|\.Equals\()\s*([\"'])(.*?)\1",
        rf"([\"'])([^\"']*)\1\s*[=!]==?\s*{subject}",
    ):
        for found in re.finditer(pattern, site.text):
            yield found[2].lower() if "upper" in found[0].lower() else found[2]


def _literal(text: str) -> str:
    quoted = re.fullmatch(r"=(?:js:)?\s*([\"'])([^\"']*)\1\s*", text)
    return quoted[2] if quoted else "" if text.startswith("=") or text == "." else text


def _meant(word: str, outcomes: tuple[str, ...]) -> str | None:
    folded = word.strip().casefold()
    return _SYNONYMS.get(folded) or next(iter(get_close_matches(folded, outcomes, 1, 0.72)), None)
