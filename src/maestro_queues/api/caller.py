"""What a route is given: who asks, and the ways to make a change once for each Idempotency-Key."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any

from fastapi import Depends, Path, Request

from maestro_queues.access.roles import Right
from maestro_queues.api.commits import GroupCommitter, Job, SharedTransaction, commit
from maestro_queues.errors import MaestroError
from maestro_queues.operations.caller import Caller, Context
from maestro_queues.operations.command import Command, Update
from maestro_queues.operations.fields import LARGEST_ID
from maestro_queues.operations.idempotency import IdempotencyRecord

PathId = Annotated[int, Path(ge=1, le=LARGEST_ID)]
Work = Callable[[SharedTransaction], Any]
"""Returns the reply, as plain JSON."""


@dataclass(frozen=True, kw_only=True)
class ApiCaller(Caller):
    committer: GroupCommitter
    arrived: float
    """On the monotonic clock."""
    idempotency: IdempotencyRecord | None = None

    def run(self, command: Command[Any], content: bytes = b"") -> Any:
        """Its view as plain JSON, or that of the first time. `content` tells one uploaded file from another."""
        if self.idempotency is None or not command.is_remembered:
            return command.to_json(command.run(self))
        command.authorize(self.principal)
        if isinstance(command, Update):
            work = command.work_for(self)
            return self.commit(lambda context: command.to_json(work(context)))
        record = self.idempotency
        record = replace(record, fingerprint=record.fingerprint + hashlib.sha256(content).hexdigest())
        return self._in_steps(record, lambda: command.to_json(command.run(self)))

    def commit(self, work: Callable[[Context], Any]) -> Any:
        """In a transaction of its own, once for each Idempotency-Key."""
        return self._commit_alone(self.once(lambda shared: work(self.context(shared.tx))))

    async def share(self, work: Work, *item_ids: int, claims: int = 0) -> Any:
        """A performer's short write, which shares its commit with others. See `Job` for the rest."""
        job = Job(caller=self, idempotency=self.idempotency, item_ids=item_ids, claims=claims, work=work)
        return await self.committer.run(job)

    def once(self, work: Work) -> Work:
        def unless_repeated(shared: SharedTransaction) -> Any:
            if (earlier := shared.replies.earlier(self.idempotency)) is not None:
                return earlier[0]
            reply = work(shared)
            shared.replies.keep(self.idempotency, [reply])
            return reply

        return unless_repeated

    def _in_steps(self, record: IdempotencyRecord, work: Callable[[], Any]) -> Any:
        """Work of several transactions takes the key in one before them, and stores its reply in one after."""

        def take(shared: SharedTransaction) -> list[Any] | None:
            if (earlier := shared.replies.earlier(record)) is None:
                shared.replies.keep(record, None)
            return earlier

        if (earlier := self._commit_alone(take)) is not None:
            return earlier[0]
        try:
            reply = work()
        except Exception:
            with suppress(MaestroError), self.write() as context:
                record.drop(context.tx)
            raise
        with self.write() as context:
            record.fill(context.tx, reply)
        return reply

    def _commit_alone(self, work: Work) -> Any:
        commit(self.workspace.database, [job := Job(caller=self, idempotency=self.idempotency, work=work)])
        return job.reply.result()


@dataclass(frozen=True)
class Needs:
    """Declares a route's right. The guard has checked it by the time that this is called."""

    right: Right

    async def __call__(self, request: Request) -> ApiCaller:
        caller: ApiCaller = request.state.caller
        return caller


Reader = Annotated[ApiCaller, Depends(Needs(Right.READ))]
Feeder = Annotated[ApiCaller, Depends(Needs(Right.FEED))]
Performer = Annotated[ApiCaller, Depends(Needs(Right.PERFORM))]
Operator = Annotated[ApiCaller, Depends(Needs(Right.OPERATE))]
Admin = Annotated[ApiCaller, Depends(Needs(Right.ADMINISTER))]
