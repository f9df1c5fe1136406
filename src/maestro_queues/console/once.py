"""A form that is sent twice acts once.

Each showing of such a form has its own `request_key`. The answer is stored with the effect, as the API stores one
under an Idempotency-Key. An action on items needs none of this, since its count's `as_of` does the same.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress

from starlette.responses import Response

from maestro_queues.console.visit import Visit
from maestro_queues.operations.command import Result, Update
from maestro_queues.operations.idempotency import IdempotencyRecord, JustAnswered, StoredReplies
from maestro_queues.store.connect import LockBusy
from maestro_queues.store.keys import new_key


def run_once(visit: Visit, command: Update[Result], then: Callable[[Result], tuple[str, str]]) -> Response:
    """`then` gives where to go, and what to say there. The same form with the same values gets that again."""
    command.authorize(visit.principal)
    sent = f"{visit.given('request_key') or new_key()} {type(command).__name__} {command.model_dump_json()}"
    key = hashlib.sha256(sent.encode()).hexdigest()
    record = IdempotencyRecord(token_id=visit.principal.token_id or 0, key=key, fingerprint=key)
    work = command.work_for(visit.caller)
    while True:
        with suppress(LockBusy, JustAnswered):
            with visit.caller.write() as context:
                replies = StoredReplies(context.tx, [record])
                if (answer := replies.earlier(record)) is None:
                    replies.keep(record, answer := list(then(work(context))))
                    replies.store()
            return visit.redirect(*answer)
