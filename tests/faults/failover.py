"""A PostgreSQL primary with a synchronous standby, behind one URL. They change places at each failover."""

from contextlib import ExitStack, suppress

from tests.faults.launcher import until
from tests.postgres import Cluster

# No fault here loses the system's cache, so flushing would only take time. pg_rewind copies the whole log.
_SETTINGS = {"fsync": "off", "wal_log_hints": "on", "wal_keep_size": "32MB", "min_wal_size": "32MB"}
_SETTINGS |= {"wal_retrieve_retry_interval": "100ms"}
_IS_SYNCHRONOUS = "SELECT 1 FROM pg_stat_replication WHERE state = 'streaming' AND sync_state = 'sync'"


class Pair:
    """Use as a context manager."""

    def __enter__(self):
        with ExitStack() as stack:
            self.primary, self.standby = stack.enter_context(Cluster()), Cluster()
            stack.callback(self.standby.__exit__)
            for name, value in (_SETTINGS | {"synchronous_standby_names": "*"}).items():
                self.primary.administer(f"ALTER SYSTEM SET {name} = '{value}'")
            self.primary.restart("fast")
            copying = ("-d", self.primary.url(), "--checkpoint=fast", "--no-manifest")
            self.standby.run("pg_basebackup", "-D", "data", *copying, "--write-recovery-conf", "--no-sync")
            self.standby.start()
            self._await_standby()
            self._stack = stack.pop_all()
        self.servers = (self.primary, self.standby)
        self.url = f"postgresql://maestro@{','.join(f'127.0.0.1:{each.port}' for each in self.servers)}/postgres"
        return self

    def __exit__(self, failure, *_):
        # After a failure a server may be down already, and that must not hide the cause.
        with suppress(*[AssertionError] if failure else []):
            self._stack.close()

    def restart(self, mode, meanwhile):
        self.primary.stop(mode)
        meanwhile()
        self.primary.start()
        self._await_standby()

    def fail_over(self, mode, meanwhile):
        """The new primary confirms no commit until the old one follows it, rewound to where they parted."""
        # pg_rewind needs the log from the last checkpoint on, and little of it is kept.
        self.primary.administer("CHECKPOINT")
        self.primary.stop(mode)
        meanwhile()
        self.primary, self.standby = self.standby, self.primary
        self.primary.administer("SELECT pg_promote()")
        # pg_rewind reads the new timeline from the latest checkpoint.
        self.primary.administer("CHECKPOINT")
        source = f"--source-server={self.primary.url()}"
        self.standby.run("pg_rewind", "-D", "data", source, "--write-recovery-conf", "--no-sync")
        self.standby.start()
        self._await_standby()

    def _await_standby(self):
        until(lambda: self.primary.administer(_IS_SYNCHRONOUS).rowcount, "the standby")
