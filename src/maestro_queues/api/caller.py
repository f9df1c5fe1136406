"""What a route is given: who asks, and transactions in their name."""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any

from fastapi import Depends, Request

from maestro_queues.access.principal import Principal
from maestro_queues.access.roles import Right
from maestro_queues.api.commits import Job, Shared, SharedCommits
from maestro_queues.api.receipts import Receipt, once
from maestro_queues.errors import Conflict, MaestroError
from maestro_queues.operations import caller as operations
from maestro_queues.operations.masking import Masking
from maestro_queues.runtime.workspace import Workspace
from maestro_queues.store.transaction import Actor, Transaction


class StillRunning(Conflict):
    pass


@dataclass(frozen=True, kw_only=True, slots=True)
class Caller:
    principal: Principal
    workspace: Workspace
    commits: SharedCommits
    actor: Actor
    arrived: float
    """On the monotonic clock."""
    receipt: Receipt | None = None

    def read(self) -> AbstractContextManager[Transaction]:
        return self.workspace.database.read()

    def write(self) -> AbstractContextManager[Transaction]:
        """Takes no notice of an Idempotency-Key: a route changes things through `act` or `act_in_steps`."""
        return self.workspace.database.write(self.actor)

    @property
    def asking(self) -> operations.Caller:
        return operations.Caller(workspace=self.workspace, principal=self.principal, actor=self.actor)

    def context(self, tx: Transaction) -> operations.Context:
        return operations.Context(tx=tx, principal=self.principal, project=self.workspace.project)

    def masking(self, tx: Transaction) -> Masking:
        return Masking(tx, reveal=self.principal.sees_sensitive)

    def act(self, work: Callable[[Transaction], Any]) -> Any:
        """One transaction, which acts once for each Idempotency-Key. `work` returns the reply as plain JSON."""
        with self.write() as tx:
            return once(tx, self.receipt, work)

    async def share(self, work: Callable[[Shared], Any], item_id: int | None = None) -> Any:
        """A performer's short write, which shares its commit with others. `work` sees to the receipt."""
        job = Job(token_id=self.principal.token_id, actor=self.actor, receipt=self.receipt, item_id=item_id, work=work)
        return await self.commits.run(job)

    async def share_once(self, item_id: int, work: Callable[[Shared], Any]) -> Any:
        """`share` for an item that the caller holds, acting once for each Idempotency-Key."""

        def unless_repeated(shared: Shared) -> Any:
            if (earlier := shared.receipts.earlier(self.receipt)) is not None:
                return earlier[0]
            reply = work(shared)
            shared.receipts.keep(self.receipt, reply)
            return reply

        return await self.share(unless_repeated, item_id)

    def act_in_steps(self, work: Callable[[], Any], content: bytes = b"") -> Any:
        """Like `act`, for work that makes several transactions. `content` tells one uploaded file from another."""
        if self.receipt is None:
            return work()
        receipt = replace(self.receipt, fingerprint=self.receipt.fingerprint + hashlib.sha256(content).hexdigest())
        with self.write() as tx:
            earlier = receipt.take(tx)
        if earlier is not None and earlier.reply is None:
            raise StillRunning(
                "The first request with this Idempotency-Key has not finished. Ask again shortly. "
                "If the server was stopped meanwhile, use a new key to do the rest."
            )
        if earlier is not None:
            return earlier.reply[0]
        try:
            reply = work()
        except Exception:
            with suppress(MaestroError), self.write() as tx:
                receipt.drop(tx)
            raise
        with self.write() as tx:
            receipt.fill(tx, reply)
        return reply


@dataclass(frozen=True)
class Needs:
    """Declares a route's right. The guard has checked it by the time that this is called."""

    right: Right

    async def __call__(self, request: Request) -> Caller:
        caller: Caller = request.state.caller
        return caller


Reader = Annotated[Caller, Depends(Needs(Right.READ))]
Feeder = Annotated[Caller, Depends(Needs(Right.FEED))]
Performer = Annotated[Caller, Depends(Needs(Right.PERFORM))]
Operator = Annotated[Caller, Depends(Needs(Right.OPERATE))]
Admin = Annotated[Caller, Depends(Needs(Right.ADMINISTER))]
