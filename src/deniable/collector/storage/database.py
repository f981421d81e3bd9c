"""Connections, transactions, locks and migrations: all that differs between SQLite and PostgreSQL."""

import itertools
import logging
import sqlite3
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, exc, inspect, make_url, text
from sqlalchemy.dialects import postgresql, sqlite

from deniable.collector.errors import Unavailable
from deniable.collector.limits import DATABASE_WAIT_SECONDS
from deniable.mechanisms.errors import InputError

MIGRATIONS = Path(__file__).with_name("migrations")
_log = logging.getLogger(__name__)


class Database(ABC):
    engine: Engine
    location: str
    each_pair: str  # the SQL function that turns a JSON object into rows of (key, value)

    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one snapshot."""
        return self._transaction(writes=False)

    def writing(self) -> AbstractContextManager[Connection]:
        """A transaction that is on disk when the block ends. A failure raises `Unavailable`."""
        return self._transaction(writes=True)

    @contextmanager
    def _transaction(self, writes: bool) -> Iterator[Connection]:
        with _failing_as_unavailable(), self.engine.connect() as connection:
            self._begin(connection, writes)
            yield connection
            try:
                connection.commit()
            except exc.DBAPIError:
                connection.invalidate()  # or the pool would lend it again with the transaction still open
                raise

    def migrate(self) -> None:
        """Bring the schema up to date. Of replicas that start together, one does the work."""
        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        with self.engine.connect() as connection:
            self._begin(connection, writes=True)
            self.lock_setup(connection)
            found = set(MigrationContext.configure(connection).get_current_heads())
            if not found <= known:
                raise InputError(
                    f"the database has schema {min(found - known)!r}, which this version of deniable does "
                    "not know. It was left unchanged. Upgrade deniable, or name another database."
                )
            if not found and inspect(connection).get_table_names():
                raise InputError("the database holds another program's tables. Name an empty one.")
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
            connection.commit()

    @abstractmethod
    def _begin(self, connection: Connection, writes: bool) -> None: ...

    @abstractmethod
    def insert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT that can say ON CONFLICT."""

    @abstractmethod
    def lock_setup(self, connection: Connection) -> None:
        """Wait for any other replica that is migrating or making the token."""

    @abstractmethod
    def lock_collection(self, connection: Connection, collection: int, shared: bool = False) -> None:
        """Uploads share this lock. Closing, expiry and deletion take it alone."""

    @abstractmethod
    def claim_shard(self, connection: Connection) -> int:
        """A shard of the tallies that no other open transaction writes to."""

    @abstractmethod
    def erase_remnants(self) -> None:
        """Clear deleted data out of the files, as far as the database allows."""


@contextmanager
def _failing_as_unavailable() -> Iterator[None]:
    try:
        yield
    except (exc.DBAPIError, exc.TimeoutError) as error:
        # The driver's own message can quote a report, so only the kind of error is told.
        cause = getattr(error, "orig", error)
        kind = getattr(cause, "sqlite_errorname", type(cause).__name__)
        _log.error("the database failed: %s", kind)
        raise Unavailable(f"the database is unavailable ({kind}); try again") from None


class _SQLite(Database):
    """One writer at a time holds the whole file, so there is one shard and no other lock."""

    each_pair = "json_each"
    _PRAGMAS = (
        "synchronous = FULL",  # in WAL mode, NORMAL can lose acknowledged commits to a power cut
        "secure_delete = ON",
        "cache_size = -8192",
        "wal_autocheckpoint = 8000",  # random ids dirty a page each; a longer log writes fewer of them twice
    )

    def __init__(self, url: URL, wait: float) -> None:
        if url.database in (None, "", ":memory:") or url.query:
            raise InputError("SQLite needs a plain file, as in sqlite:///deniable.db")
        if not (path := Path(str(url.database))).exists():
            path.touch(0o600)
        self._wait = wait
        arguments = {"timeout": wait, "isolation_level": None}
        self.engine = create_engine(url, connect_args=arguments, pool_timeout=wait, hide_parameters=True)
        event.listen(self.engine, "connect", self._configure)

    def _configure(self, connection: sqlite3.Connection, _record: object) -> None:
        for pragma in self._PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    def migrate(self) -> None:
        super().migrate()
        # The mode stays with the file, so it is set only once the file is known to be ours. SQLite's busy
        # timeout does not cover the change, which another process that is starting can be in the way of.
        deadline = time.monotonic() + self._wait
        while True:
            try:
                with self.engine.connect() as connection:
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                return
            except exc.OperationalError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def _begin(self, connection: Connection, writes: bool) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    def insert(self, table: Table) -> sqlite.Insert:
        return sqlite.insert(table)

    def lock_setup(self, connection: Connection) -> None:
        pass

    def lock_collection(self, connection: Connection, collection: int, shared: bool = False) -> None:
        pass

    def claim_shard(self, connection: Connection) -> int:
        return 0

    def erase_remnants(self) -> None:
        with _failing_as_unavailable(), self.engine.connect() as connection:
            connection.exec_driver_sql("VACUUM")
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise Unavailable("a reader still holds the write-ahead log; it will be emptied later")


class _PostgreSQL(Database):
    """Advisory locks write nothing to any row, so replicas that share one do not slow each other."""

    each_pair = "json_each_text"
    _SETUP, _COLLECTION, _SHARD = range(0x64656E00, 0x64656E03)  # the first key of each kind of lock

    def __init__(self, url: URL, wait: float) -> None:
        self._wait = wait
        try:
            self.engine = create_engine(
                url.set(drivername="postgresql+psycopg"),
                connect_args={"connect_timeout": max(2, round(wait)), "client_encoding": "utf8"},
                isolation_level="READ COMMITTED",  # a statement after a lock sees what its last holder wrote
                pool_timeout=wait,
                pool_pre_ping=True,
                hide_parameters=True,
            )
        except ImportError:
            raise InputError(
                "PostgreSQL needs its driver: install deniable with the extra postgres"
            ) from None
        event.listen(self.engine, "connect", self._configure)

    def _configure(self, connection: Any, _record: object) -> None:
        connection.execute(f"SET lock_timeout = {round(1000 * self._wait)}")
        # A replica that hangs must not keep its locks.
        connection.execute("SET idle_in_transaction_session_timeout = '2min'")
        # Every other value syncs locally, and may wait for a standby too.
        if connection.execute("SHOW synchronous_commit").fetchone()[0] == "off":
            connection.execute("SET synchronous_commit = on")
        connection.commit()

    def _begin(self, connection: Connection, writes: bool) -> None:
        if not writes:
            connection.execution_options(isolation_level="REPEATABLE READ")

    def insert(self, table: Table) -> postgresql.Insert:
        return postgresql.insert(table)

    def lock_setup(self, connection: Connection) -> None:
        connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
        self._lock(connection, "pg_advisory_xact_lock", self._SETUP, 0)

    def lock_collection(self, connection: Connection, collection: int, shared: bool = False) -> None:
        function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
        self._lock(connection, function, self._COLLECTION, collection)

    def claim_shard(self, connection: Connection) -> int:
        attempt = "pg_try_advisory_xact_lock"
        return next(n for n in itertools.count() if self._lock(connection, attempt, self._SHARD, n))

    @staticmethod
    def _lock(connection: Connection, function: str, kind: int, key: int) -> object:
        return connection.scalar(text(f"SELECT {function}(:kind, :key)"), {"kind": kind, "key": key})

    def erase_remnants(self) -> None:
        """Left to autovacuum. PostgreSQL has no way to overwrite deleted data in place."""


def open_database(location: str, wait: float = DATABASE_WAIT_SECONDS) -> Database:
    """Connect to a URL or a SQLite file, and migrate it."""
    try:
        url = make_url(location) if "://" in location else URL.create("sqlite", database=location)
    except (exc.ArgumentError, ValueError):
        url = URL.create("unreadable")
    backend = url.get_backend_name()
    if backend not in ("sqlite", "postgresql", "postgres"):
        raise InputError("the database must be a file, sqlite:///FILE or postgresql://USER@HOST/NAME")
    try:
        database = _SQLite(url, wait) if backend == "sqlite" else _PostgreSQL(url, wait)
        database.location = location
        try:
            database.migrate()
        except BaseException:
            database.engine.dispose()
            raise
    except (exc.DBAPIError, OSError) as error:
        cause = " ".join(str(getattr(error, "orig", None) or getattr(error, "strerror", error)).split())
        raise InputError(f"the database {url.database or ''} cannot be used: {cause}") from None
    return database
