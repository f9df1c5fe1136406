"""Diagram versions. Each is stored once, and an instance finishes on the one it began with."""

import logging

from sqlalchemy import exists, or_, select, update

from maestro_queues.diagram.calls import relink
from maestro_queues.diagram.dependencies import Dependencies
from maestro_queues.diagram.graph import Diagram
from maestro_queues.diagram.reader import parse_diagram
from maestro_queues.errors import MaestroError, NotFound
from maestro_queues.runtime.deployment import Deployment, Role
from maestro_queues.runtime.tables import deployments, diagrams, instances
from maestro_queues.store.columns import constant
from maestro_queues.store.locks import Rank
from maestro_queues.store.transaction import Transaction

logger = logging.getLogger(__name__)

_ITS = instances.c.deployment_id == deployments.c.id
AWAITS_A_WORKER = or_(
    exists().where(_ITS, instances.c.status == constant("ready")),
    exists().where(_ITS, instances.c.status == constant("waiting")),
)
_AWAITED = select(deployments.c.id, deployments.c.role, deployments.c.name, deployments.c.digest).where(AWAITS_A_WORKER)


def register(tx: Transaction, deployment: Deployment) -> int:
    diagram = deployment.program.diagram
    key = {"role": deployment.role, "name": deployment.name, "digest": diagram.digest}
    known = select(deployments.c.id).filter_by(**key)
    if (found := tx.execute(known).scalar()) is None:
        stored = {"digest": diagram.digest, "name": diagram.name, "source": diagram.source, "created_at": tx.now}
        stored["dependencies"] = diagram.dependencies.as_json() if diagram.dependencies else None
        tx.lock(0, Rank.VERSIONS)
        tx.execute(tx.insert_new(diagrams), stored)
        tx.execute(tx.insert_new(deployments), key | {"created_at": tx.now})
        found = tx.execute(known).scalar_one()
    return int(found)


def stored_versions(tx: Transaction, role: Role, name: str) -> dict[int, str]:
    """The id of each deployment of this performer or dispatcher, with its diagram's digest."""
    rows = tx.execute(select(deployments).where(deployments.c.role == role))
    return {row.id: row.digest for row in rows if identity(role, row.name) == identity(role, name)}


def bindings_in_use(tx: Transaction, deployment: Deployment) -> list[str]:
    """The names that were set for this performer or dispatcher when a worker last started."""
    its = deployments.c.id.in_(stored_versions(tx, deployment.role, deployment.name))
    return next(filter(None, tx.execute(select(deployments.c.bindings).where(its)).scalars()), [])


def _note_bindings(tx: Transaction, current: Deployment) -> None:
    if (names := sorted(current.bindings)) != bindings_in_use(tx, current):
        tx.lock(0, Rank.VERSIONS)
        its = deployments.c.id.in_(stored_versions(tx, current.role, current.name))
        tx.execute(update(deployments).where(its).values(bindings=names))


def identity(role: Role, name: str) -> tuple[Role, str]:
    """A performer has its queue's name, whose letter case may have changed since it was stored."""
    return role, name.casefold() if role == "performer" else name


def stored_diagram(tx: Transaction, digest: str) -> Diagram:
    row = tx.execute(select(diagrams).where(diagrams.c.digest == digest)).first()
    if row is None:
        raise NotFound(f"There is no diagram with the digest {digest}.")
    return relink(parse_diagram(row.source, row.name), Dependencies.from_json(row.dependencies))


class Versions:
    """The versions of one performer or dispatcher that this process has the handlers for."""

    def __init__(self, tx: Transaction, current: Deployment) -> None:
        self.current = current
        self.current_id = register(tx, current)
        _note_bindings(tx, current)
        self.served = {self.current_id: current}
        self._seen = {self.current_id}

    def _consider(self, tx: Transaction, deployment_id: int, digest: str) -> None:
        self._seen.add(deployment_id)
        try:
            other = self.current.at_version(stored_diagram(tx, digest))
            other.require_handlers()
        except MaestroError as error:
            cure = " Or move them, with `instances migrate`." * (self.current.role == "performer")
            logger.warning(
                "Instances of another version of '%s' are left to other workers. %s%s", self.current.name, error, cure
            )
        else:
            self.served = self.served | {deployment_id: other}


def discover_versions(tx: Transaction, known: list[Versions]) -> bool:
    """Load the other versions that have unfinished instances. True if there was a new one."""
    by_name = {identity(versions.current.role, versions.current.name): versions for versions in known}
    found = False
    for row in tx.fetch(_AWAITED, {}):
        versions = by_name.get(identity(row.role, row.name))
        if versions is not None and row.id not in versions._seen:
            versions._consider(tx, row.id, row.digest)
            found = True
    return found
