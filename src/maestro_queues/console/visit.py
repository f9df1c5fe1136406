"""What a page is given: who asks, what they sent, and the ways to answer."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote, unquote

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from maestro_queues.access.principal import Principal
from maestro_queues.access.roles import Right
from maestro_queues.api.problems import problem_of, status_of
from maestro_queues.console.links import address
from maestro_queues.console.rendering import render
from maestro_queues.console.sessions import form_key
from maestro_queues.console.wording import in_console_words
from maestro_queues.jsondata import checked_text
from maestro_queues.operations.caller import Caller
from maestro_queues.operations.command import Command, Input, Result
from maestro_queues.operations.commands.items import ListItems
from maestro_queues.operations.commands.queues import GetQueue, QueueView
from maestro_queues.operations.views import ItemView
from maestro_queues.runtime.human_tasks import list_tasks
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.store.keys import new_key
from maestro_queues.store.transaction import Actor, Transaction

_TASKS_COUNTED = 100

Parsed = TypeVar("Parsed", bound=Input)


@dataclass(frozen=True, kw_only=True)
class AnonymousVisit:
    """A request from anyone."""

    request: Request
    form: FormData

    @property
    def workspace(self) -> Workspace:
        workspace: Workspace = self.request.app.state.workspace
        return workspace

    def read(self) -> AbstractContextManager[Transaction]:
        return self.workspace.database.read()

    def raw(self, name: str) -> str:
        """A field of the form, else of the query."""
        value = self.form.get(name, self.request.query_params.get(name))
        return checked_text(value.replace("\r\n", "\n"), f"the field '{name}'") if isinstance(value, str) else ""

    def text(self, name: str) -> str:
        return self.raw(name).strip()

    def texts(self, name: str) -> list[str]:
        values = self.form.getlist(name) or self.request.query_params.getlist(name)
        return [checked_text(each, f"the field '{name}'") for each in values if isinstance(each, str) and each]

    def given(self, name: str) -> str | None:
        return self.text(name) or None

    def part(self, name: str) -> str:
        return checked_text(self.request.path_params[name], "the address")

    def cookie(self, purpose: str) -> str:
        return self.request.cookies.get(self._cookie_name(purpose), "")

    def set_cookie(self, response: Response, purpose: str, value: str, seconds: int | None) -> None:
        secure = self.request.url.scheme == "https"
        response.set_cookie(self._cookie_name(purpose), value, seconds, secure=secure, httponly=True, samesite="lax")

    def _cookie_name(self, purpose: str) -> str:
        # Browsers share cookies between ports, and one machine may serve several projects.
        # The port is the one that the browser sees, since servers behind one proxy may each listen on another.
        port = self.request.headers.get("host", "").rpartition(":")[2]
        return f"maestro_{purpose}_{port}" if port.isdecimal() else f"maestro_{purpose}"

    def redirect(self, target: str, notice: str = "") -> Response:
        response = RedirectResponse(target, 303)
        if notice:
            self.set_cookie(response, "notice", quote(notice[:300], safe=""), 30)
        return response

    def page(self, template: str, /, *, error: Exception | None = None, **values: Any) -> Response:
        """With `error`, the page says what was refused, and keeps what was typed."""
        notice = "" if "x-background" in self.request.headers else unquote(self.cookie("notice"))
        query = self.request.query_params
        shared = {
            "request": self.request,
            # A field shows a repeated condition as a list, or sending its form again would drop all but one.
            "sent": {**{key: ",".join(dict.fromkeys(filter(None, query.getlist(key)))) for key in query}, **self.form},
            "theme": self.request.cookies.get("maestro_theme", ""),
            "zone": self.workspace.project.zone,
            "notice": notice,
            "error": error and in_console_words(problem_of(error).message),
        }
        response = HTMLResponse(render(template, shared | self._frame() | values), status_of(error) if error else 200)
        if notice:
            self.set_cookie(response, "notice", "", 0)
        return response

    def _frame(self) -> dict[str, Any]:
        return {}


@dataclass(frozen=True, kw_only=True)
class Visit(AnonymousVisit):
    """A request from someone who is signed in, and whose role allows it."""

    principal: Principal

    @property
    def actor(self) -> Actor:
        return self.principal.actor(self.request.client.host if self.request.client else "unknown")

    @property
    def caller(self) -> Caller:
        return Caller(workspace=self.workspace, principal=self.principal, actor=self.actor, entry_point="the console")

    def run(self, command: type[Command[Result]], /, **values: Any) -> Result:
        return self.parse(command, **values).run(self.caller)

    def parse(self, command: type[Parsed], /, **values: Any) -> Parsed:
        """The address's own parts, such as the queue's name, are given to a command that has such a field."""
        parts = {name: self.part(name) for name in self.request.path_params if name in command.model_fields}
        given = {name: value for name, value in values.items() if value is not None}
        return command.parse(given | parts)

    def queue(self, name: str | None = None) -> QueueView:
        """By default, the one that the address names."""
        return self.run(GetQueue, queue=name)

    def items_by_id(self, item_ids: Iterable[int | None]) -> dict[int, ItemView]:
        ids = list(filter(None, item_ids))
        return {item.id: item for item in self.run(ListItems, id=ids, limit=len(ids)).items} if ids else {}

    def write(self) -> AbstractContextManager[Transaction]:
        return self.workspace.database.write(self.actor)

    def next_page(self, **position: object) -> str:
        kept = [(key, value) for key, value in self.request.query_params.multi_items() if key not in position]
        return address(quote(self.request.scope["path"]), kept, **position)

    def _frame(self) -> dict[str, Any]:
        with self.read() as tx:
            may_read = self.principal.may(Right.READ)
            decider = None if may_read else self.principal.decider
            tasks = list_tasks(tx, queue_ids=self.principal.queue_ids, decider=decider, limit=_TASKS_COUNTED)
            return {
                "principal": self.principal,
                "may_read": may_read,
                "may_operate": self.principal.may(Right.OPERATE),
                "may_feed": self.principal.may(Right.FEED),
                "may_administer": self.principal.may(Right.ADMINISTER),
                "csrf": form_key(self.cookie("session")),
                "request_key": new_key(),
                "queues": self.principal.queues(tx) if may_read else [],
                "open_tasks": len(tasks) if len(tasks) < _TASKS_COUNTED else f"{_TASKS_COUNTED - 1}+",
                "now": tx.now,
                "first_page": self.next_page(before=None, after=None),
            }
