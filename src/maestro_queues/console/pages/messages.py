"""Send a message to the instance that waits for it."""

from starlette.responses import Response

from maestro_queues.console.action_forms import filled_in
from maestro_queues.console.once import run_once
from maestro_queues.console.routing import Pages
from maestro_queues.console.visit import Visit
from maestro_queues.errors import Conflict, Invalid
from maestro_queues.operations.commands.dispatching import DeliveryView, SendMessage
from maestro_queues.operations.forms import form_fields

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
    return visit.page("message.html", error=error, fields=_FIELDS)


@pages.post("/messages", SendMessage.right)
def send_message(visit: Visit) -> Response:
    SendMessage.authorize(visit.principal)
    try:
        return run_once(visit, SendMessage.parse(filled_in(visit, _FIELDS)), _sequel)
    except (Invalid, Conflict) as refusal:
        return message_page(visit, refusal)


def _sequel(sent: DeliveryView) -> tuple[str, str]:
    return f"/instances/{sent.instance_id}" if sent.instance_id else "/instances", _OUTCOMES[sent.outcome]
