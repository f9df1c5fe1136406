"""Send a message to the instance that waits for it."""

import hashlib

from starlette.responses import Response

from maestro_queues.api.idempotency import IdempotencyRecord, StoredReplies
from maestro_queues.console.action_forms import filled_in
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.errors import Conflict, Invalid
from maestro_queues.operations.commands.dispatching import SendMessage
from maestro_queues.operations.forms import form_fields
from maestro_queues.store.keys import new_key

pages = Pages()

_FIELDS = list(form_fields(SendMessage).values())
_OUTCOMES = {
    "delivered": "The message was delivered to this instance.",
    "started": "The message started a dispatcher.",
    "kept": "Nothing waits for this message now. It is kept for a wait that begins before it expires.",
}


@pages.get("/messages", SendMessage.right)
def message_page(visit: Visit, error: Exception | None = None) -> Response:
    SendMessage.authorize(visit.principal)
    return visit.page("message.html", error=error, fields=_FIELDS, request_key=new_key())


@pages.post("/messages", SendMessage.right)
def send_message(visit: Visit) -> Response:
    SendMessage.authorize(visit.principal)
    try:
        target, notice = _send_once(visit, SendMessage.parse(filled_in(visit, _FIELDS)))
    except (Invalid, Conflict) as refusal:
        return message_page(visit, refusal)
    return visit.redirect(target, notice)


def _send_once(visit: Visit, command: SendMessage) -> list[str]:
    """Where to go, and what to say there. The same form with the same values gets its first answer again."""
    key = hashlib.sha256(f"{visit.text('request_key')} {command.model_dump_json()}".encode()).hexdigest()
    record = IdempotencyRecord(token_id=visit.principal.token_id or 0, key=key, fingerprint=key)
    with visit.caller.write() as context:
        replies = StoredReplies(context.tx, [record])
        if (answer := replies.earlier(record)) is None:
            sent = command.run_in(context)
            target = f"/instances/{sent.instance_id}" if sent.instance_id else "/instances"
            replies.keep(record, answer := [target, _OUTCOMES[sent.outcome]])
            replies.store()
    return answer
