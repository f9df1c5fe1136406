"""Bring a database's schema up to date on first use."""

from functools import cache
from pathlib import Path

from sqlalchemy import Connection, Text, column, exc, inspect, select, table

from maestro_queues.errors import MaestroError
from maestro_queues.store.connect import DatabaseUnavailable, is_outage
from maestro_queues.store.transaction import Transaction

VERSION_TABLE = "maestro_format"
_FORMAT = select(column("version_num", Text)).select_from(table(VERSION_TABLE))
_SCRIPTS = Path(__file__).parent / "migrations"


class NewerDatabase(MaestroError):
    """A later release has written this database, and this one could damage it."""


# Cached, since an upgrade may replace the files under a running program.
@cache
def known_formats() -> list[str]:
    """Each migration's file name starts with its revision, so an up-to-date database needs no Alembic."""
    return sorted(path.name.partition("_")[0] for path in (_SCRIPTS / "versions").glob("[0-9]*.py"))


def stored_format(tx: Transaction) -> str | None:
    """The database's format, or None if it is empty. Raises if this release does not know it."""
    if not inspect(tx.connection).has_table(VERSION_TABLE):
        return None
    return _known(tx.execute(_FORMAT).scalar())


def check_format_later(tx: Transaction) -> None:
    """If a later release has upgraded the database since it was opened, this or the next statement raises."""
    tx.fetch_later(_FORMAT, {}, then=lambda rows: _known(rows[0].version_num))


def _known(found: str | None) -> str | None:
    if found is not None and found not in known_formats():
        raise NewerDatabase(
            f"The database has format {found}, and this release of maestro-queues knows formats up to "
            f"{known_formats()[-1]}. Upgrade maestro-queues on this machine."
        )
    return found


def is_up_to_date(tx: Transaction) -> bool:
    return stored_format(tx) == known_formats()[-1]


def migrate(tx: Transaction, database_name: str) -> None:
    # Whoever comes second waits here, and then finds nothing left to do.
    tx.lock("migrate")
    if is_up_to_date(tx):
        return
    try:
        upgrade_to(tx.connection, "head")
    except (exc.ProgrammingError, exc.OperationalError) as error:
        if isinstance(error, exc.OperationalError) and is_outage(error):
            raise
        raise DatabaseUnavailable(
            f"The tables cannot be made in {database_name}: {str(error.orig).splitlines()[0]}. "
            "Use an empty database that this user owns."
        ) from error


def upgrade_to(connection: Connection, revision: str) -> None:
    # Imported only now, as it takes longer than most commands do.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_SCRIPTS).replace("%", "%%"))
    command.upgrade(config, revision)
