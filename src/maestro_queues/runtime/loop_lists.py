"""Keep each loop's list in its item's record, and stop a loop whose list cannot be matched with what has finished."""

import re
from collections import defaultdict

from maestro_queues.engine.round_keys import KEY_PATTERN, LoopPass, RoundAliases
from maestro_queues.queues import loop_lists, steps
from maestro_queues.queues.item import Item
from maestro_queues.queues.steps import StepState
from maestro_queues.runtime.deployment import Deployment
from maestro_queues.runtime.effects import may_overlap, write_pending
from maestro_queues.runtime.list_changes import ListChange, ListHistory, Progress
from maestro_queues.runtime.progress import Effect
from maestro_queues.runtime.repeats import Halt, check_diagram_unchanged
from maestro_queues.runtime.run import Run
from maestro_queues.store.transaction import Transaction

# A step that loops has rows of its own under the same element.
_SUFFIX = ":list"
_KEY = re.compile(rf"({KEY_PATTERN})([/:].*|)")
_PLACES_NAMED = 10


def inherited_aliases(tx: Transaction, deployment: Deployment, item: Item) -> RoundAliases:
    """Only an operator's retry gives any."""
    found: RoundAliases = {}
    if item.attempt > 1 and deployment.steps_in_loops:
        for record in loop_lists.recorded_lists(tx, item):
            if aliases := record.result["history"]["aliases"]:
                found.setdefault(record.element, {})[record.occurrence.removesuffix(_SUFFIX)] = aliases
    return found


def check_list(tx: Transaction, run: Run, loop: LoopPass) -> None:
    """Before any of its rounds' requests is served. Raises Halt."""
    if (item := run.item) is None or loop.element not in run.deployment.steps_in_loops:
        return
    row, record = Effect(loop.element, loop.occurrence + _SUFFIX), None
    if may_overlap(run) or loop.element in run.deployment.retried_steps:
        write_pending(tx, run)
        # First, or a renamed loop would start a list of its own, in the place that its earlier one must move to.
        check_diagram_unchanged(tx, run, item, loop.element)
        record = steps.find_step(tx, item, row.element, row.occurrence)
    if record is None:
        run.effects.unwritten[row] = (StepState.LISTED, {"history": ListHistory(last=loop.keys).as_json()})
        return
    history = ListHistory(**record.result["history"])
    change = ListChange(history, loop)
    progress = {} if change.is_plain else _progress(tx, run, item, loop)
    if not change.is_unclear(progress):
        after = change.history_after(loop.keys, progress)
        run.effects.unwritten[row] = (StepState.LISTED, {"history": after.as_json()})
        return
    finished, new = change.as_finished_work(progress), change.as_new_work(progress)
    # A cycle that brings the loop one list after another will bring each of them again in the next attempt.
    in_a_cycle = record.instance_id == run.id
    outcomes = {
        "history": history,
        "resume": change.history_after(finished, progress),
        "repeat": change.history_after(new, progress, keeps_all=in_a_cycle),
    }
    run.effects.unwritten[row] = (StepState.LIST_UNCLEAR, {name: each.as_json() for name, each in outcomes.items()})
    pairs = enumerate(zip(finished, new, strict=True), 1)
    places = [place for place, (one, other) in pairs if progress.get(one) != progress.get(other)]
    raise Halt(loop.element, "ListChanged", _question(loop.element, places, len(loop.keys)))


def _progress(tx: Transaction, run: Run, item: Item, loop: LoopPass) -> Progress:
    beginnings = [f"{loop.occurrence}."]
    if run.deployment.program.compensates:
        # A step that can be undone is known by its rounds alone. See `undo_log`.
        beginnings.append("".join(f"{key}/" for key in loop.outer_keys))
    found, inside = defaultdict(set), run.deployment.steps_in_loops[loop.element]
    for beginning in beginnings:
        for element, occurrence in loop_lists.effects_under(tx, item, inside, beginning):
            if match := _KEY.fullmatch(occurrence, len(beginning)):
                found[match[1]].add((element, match[2]))
    return dict(found)


def _question(loop: str, places: list[int], count: int) -> str:
    """It quotes no element, since those may be sensitive."""
    more = len(places) - _PLACES_NAMED
    named = ", ".join(map(str, places[:_PLACES_NAMED])) + (f" and {more:,} more" if more > 0 else "")
    return (
        f"The list of '{loop}' has changed, and some of its work is done, so the loop did not start. "
        f"Nothing tells whether {'element' if len(places) == 1 else 'elements'} {named} (of {count:,}) "
        "had a step finish earlier, perhaps with another value. "
        "If so, retry the item with --resume. If it is work still to do, retry with --repeat. "
        "If neither is right, put the list back as it was, and resume."
    )
