"""Stop an item when a finished round that is known only by its number is now given other data.

In a standard loop, a counted loop or a cycle, the first round of a later delivery may be about another line, which
must not pass for paid. So beside each such round is a digest of its inputs, and of the variables and payload fields
that its code names. Data that a handler fetches by itself, or reads through another function, is not seen.
"""

import re
from typing import Any

from maestro_queues.engine.requests import AddItems, Call, HttpCall, Request, RunScript, SendMessage
from maestro_queues.engine.round_keys import value_digest
from maestro_queues.queues import steps
from maestro_queues.queues.item import Item
from maestro_queues.queues.steps import StepState
from maestro_queues.runtime.progress import Effect
from maestro_queues.runtime.run import Run
from maestro_queues.store.transaction import Transaction


def is_numbered(run: Run, request: Request) -> bool:
    return request.element in run.deployment.repeating_steps and run.engine.is_in_numbered_round(request.id)


def keep_given(run: Run, item: Item, request: Request) -> None:
    run.effects.unwritten[_row(request)] = (StepState.GIVEN, _digests(run, item, request))


def matches_given(tx: Transaction, run: Run, item: Item, request: Request) -> bool:
    """For a round that has finished. If not, the record now awaits a person's choice."""
    row, now = _row(request), _digests(run, item, request)
    record = steps.find_step(tx, item, row.element, row.occurrence)
    earlier = {} if record is None else record.result
    # A handler that was edited may name other variables.
    if any(earlier.get(name, digest) != digest for name, digest in now.items()):
        run.effects.unwritten[row] = (StepState.GIVEN_OTHER, earlier)
        return False
    if record is None or record.state is not StepState.GIVEN:
        keep_given(run, item, request)
    return True


def _row(request: Request) -> Effect:
    return Effect(request.element, f"{request.occurrence}:given")


def _digests(run: Run, item: Item, request: Request) -> dict[str, str]:
    known, digests = run.effects.digests, {}
    for name, value in _given(run, item, request).items():
        # A value is replaced, and never changed. So a long list is read once, and not in each round.
        if name not in known or known[name][0] is not value:
            known[name] = (value, value_digest(value))
        digests[name] = known[name][1]
    return digests


def _given(run: Run, item: Item, request: Request) -> dict[str, Any]:
    match request:
        case AddItems():
            return {"inputs": request.items}
        case SendMessage():
            return {"inputs": [request.correlation, request.payload]}
        case HttpCall():
            return {"inputs": [request.url, request.query, request.body, request.withheld]}
        case Call():
            named = run.deployment.texts_in(request.element)
            if isinstance(request, RunScript):
                named = set(re.findall(r"\w+", request.script))
            variables, payload = run.engine.variables_for(request.id), item.specific_data
            return (
                {"inputs": [request.inputs, request.withheld]}
                | {f"vars.{name}": variables[name] for name in named if name in variables and name != "queueItem"}
                | {f"queueItem.{name}": payload[name] for name in named if name in payload}
            )
    return {}
