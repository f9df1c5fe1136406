"""The checks on effects: what the ledger says was done, against what was declared, chosen and marked."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from tests.faults.performers import IDEMPOTENT, LIST, NEITHER, REPORT

REPEATED, RERUN, MISSING, AFTER_REFUSAL, FALSE_SUCCESS, WRONG_KEY, WRONG_RESULT = CHECKS = (
    "effects repeated, though neither declared nor chosen",
    "idempotent steps run again in one instance without an interruption",
    "Successful items that lack an effect",
    "steps run after a refusal",
    "Successful items with a step that refused, deferred or raised",
    "idempotency keys that do not follow their step and line",
    "Successful items that used another result than the step's",
)


@dataclass(kw_only=True)
class Work:
    """All that is known of one reference."""

    steps: list
    lines: list
    entries: list = field(default_factory=list)
    """The ledger's, in order."""
    repeats: list = field(default_factory=list)
    """The ids of its attempts that an operator retried with --repeat."""
    interruptions: Counter = field(default_factory=Counter)
    """By instance and step."""
    succeeded_in: str | None = None
    """The instance that marked it Successful."""
    output: dict | None = None

    @property
    def effects(self):
        return [entry for entry in self.entries if entry.kind == "effect"]


def check_effects(work):
    """The checks that this work breaks."""
    succeeded = work.succeeded_in is not None
    broken = {
        REPEATED: _repeats_an_effect(work),
        RERUN: _reruns_a_step(work),
        AFTER_REFUSAL: _goes_on_after_a_refusal(work),
        WRONG_KEY: _has_a_wrong_key(work),
        MISSING: succeeded and bool(_due(work) - _keys_used(work)),
        FALSE_SUCCESS: succeeded and _had_trouble(work, work.succeeded_in),
        WRONG_RESULT: succeeded and _uses_a_wrong_result(work),
    }
    return {check for check, is_broken in broken.items() if is_broken}


def _due(work):
    """How many effects each step owes, by line. Equal lines are owed one each."""
    return Counter((step.id, line) for step in work.steps for line in (work.lines if step.loop else [None]))


def _keys_used(work):
    keys = {(effect.step, effect.line, effect.key) for effect in work.effects if effect.step not in (LIST, REPORT)}
    return Counter((step, line) for step, line, _ in keys)


def _has_a_wrong_key(work):
    """With this check, one key is one effect, which the other checks rely on."""
    meanings = {(effect.step, effect.line, effect.key) for effect in work.effects}
    return len({key for *_, key in meanings}) < len(meanings) or bool(_keys_used(work) - _due(work))


def _repeats_an_effect(work):
    declared, attempts = {step.id: step.declared for step in work.steps}, defaultdict(list)
    for effect in work.effects:
        if declared.get(effect.step, IDEMPOTENT) != IDEMPOTENT:
            attempts[effect.step, effect.key].append(effect.item)
    return any(
        not (declared[step] == NEITHER and any(first <= chosen < second for chosen in work.repeats))
        for (step, _), ids in attempts.items()
        for first, second in pairwise(sorted(ids))
    )


def _reruns_a_step(work):
    idempotent = {LIST, REPORT, *(step.id for step in work.steps if step.declared == IDEMPOTENT)}
    runs = Counter((each.instance, each.step, each.round) for each in work.effects if each.step in idempotent)
    return any(count > 1 + work.interruptions[instance, step] for (instance, step, _), count in runs.items())


def _goes_on_after_a_refusal(work):
    refused = {(entry.instance, entry.step) for entry in work.entries if entry.kind in ("refuse", "defer")}
    upstream = {step.id: step.after for step in work.steps if not step.always}
    upstream[REPORT] = [step.id for step in work.steps]
    return any((each.instance, step) in refused for each in work.entries for step in upstream.get(each.step, ()))


def _had_trouble(work, instance):
    return any(entry.instance == instance and entry.kind in ("refuse", "defer", "raise") for entry in work.entries)


def _uses_a_wrong_result(work):
    """A step's result is the instance that did it. That of one which was passed over must be the stored one."""
    latest = {effect.step: effect.instance for effect in sorted(work.effects, key=lambda effect: effect.item)}
    return any(
        (work.output or {}).get(step.id) != (work.succeeded_in if step.declared == IDEMPOTENT else latest[step.id])
        for step in work.steps
        if not step.loop and step.id in latest
    )
