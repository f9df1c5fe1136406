"""Tokens: who the caller is, and making and revoking them."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from maestro_queues.access.people import require_token_name
from maestro_queues.access.roles import Right, Role
from maestro_queues.access.tokens import create_token, list_tokens, revoke_token
from maestro_queues.operations.caller import Context
from maestro_queues.operations.command import Query, Update
from maestro_queues.operations.fields import Duration, one_of
from maestro_queues.operations.views import RecordView, View
from maestro_queues.times import parse_duration

_MANAGING = Right.ADMINISTER, "manage tokens"


class Identity(RecordView):
    name: str
    role: Role
    queues: list[str] | None
    """Null is every queue."""
    groups: list[str]


class WhoAmI(Query[Identity]):
    """The token that made this request."""

    right = Right.INBOX

    def answer(self, context: Context) -> Identity:
        principal = context.principal
        names = None if principal.queue_ids is None else [queue.name for queue in principal.queues(context.tx)]
        groups = sorted({each.group for each in principal.groups})
        return Identity(name=principal.name, role=principal.role, queues=names, groups=groups)


class TokenView(Identity):
    id: int
    email: str | None
    created_by: str
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None


class ListTokens(Query[list[TokenView]]):
    """Every token, without its secret."""

    revoked: bool = False
    """Those too."""

    right, beyond_queues = _MANAGING

    def answer(self, context: Context) -> list[TokenView]:
        return context.show_all(TokenView, list_tokens(context.tx, revoked=self.revoked))


class Secret(View):
    token: str
    """Shown only this once."""


class CreateToken(Update[Secret]):
    """The secret is stored nowhere, so a repeat is refused by the token's name, whatever its Idempotency-Key."""

    name: str = Field(examples=["erp-robot"])
    role: Annotated[Role, one_of(Role, "role")]
    queues: list[str] | None = Field(default=None, min_length=1, max_length=1000)
    """Leave it out for every queue."""
    groups: list[str] = Field(default=[], max_length=100, examples=[["finance"]])
    """It may decide the tasks that are assigned to these."""
    email: str | None = Field(default=None, examples=["ana@example.com"])
    """Its holder's mail address. A task that excludes the address excludes the token."""
    expires_in: Duration | None = Field(default=None, examples=["90d"])

    right, beyond_queues = _MANAGING
    is_remembered = False

    def apply(self, context: Context) -> Secret:
        require_token_name(context.project.settings, self.name)
        lifetime = None if self.expires_in is None else parse_duration(self.expires_in)
        issued = create_token(
            context.tx,
            self.name,
            self.role,
            queues=self.queues,
            lifetime=lifetime,
            groups=self.groups,
            email=self.email,
        )
        return Secret(token=issued.secret)


class RevokeToken(Update[None]):
    """Its next request is refused."""

    name: str

    right, beyond_queues = _MANAGING

    def apply(self, context: Context) -> None:
        revoke_token(context.tx, self.name)
