"""The database: connections, transactions, the clock, the schema and its migrations."""

from maestro_queues.store.clock import Clock
from maestro_queues.store.connect import DatabaseUnavailable
from maestro_queues.store.database import Database
from maestro_queues.store.migrate import NewerDatabase
from maestro_queues.store.transaction import Actor, Transaction

__all__ = ["Actor", "Clock", "Database", "DatabaseUnavailable", "NewerDatabase", "Transaction"]
