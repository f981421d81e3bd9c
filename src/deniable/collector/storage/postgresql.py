"""PostgreSQL. Nothing outlives a transaction, so a pooler may lend each one another session."""

import itertools
import math
import time
from collections.abc import Generator, Sequence
from typing import Any

import psycopg
from sqlalchemy import URL, ColumnElement, Connection, Table, create_engine, event
from sqlalchemy.dialects import postgresql
from sqlalchemy.schema import DropTable

from deniable.collector.storage.database import Database

_SETUP, _COLLECTION, _SHARD = range(0x64656E00, 0x64656E03)  # the first key of each kind of advisory lock
_PATIENT_SECONDS = 3600
_SETTINGS = (
    "SELECT set_config('lock_timeout', %(milliseconds)s, true), "
    # A replica that hangs must not keep its locks.
    "set_config('idle_in_transaction_session_timeout', '2min', true), "
    # Every other value syncs locally, and may wait for a standby too.
    "set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)"
)


class _TimedConnection(psycopg.Connection[Any]):
    """Gives up on a silent server. Neither its own timeouts nor TCP's end the wait for a frozen one."""

    patience = math.inf

    def wait(self, gen: Generator[Any, Any, Any], *arguments: Any, **options: Any) -> Any:
        return super().wait(self._within_deadline(gen), *arguments, **options)

    def _within_deadline(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        deadline = time.monotonic() + self.patience
        try:
            awaited = next(exchange)
            while (ready := (yield awaited)) or time.monotonic() < deadline:
                awaited = exchange.send(ready)
        except StopIteration as finished:
            return finished.value
        self.pgconn.finish()
        raise psycopg.errors.ConnectionTimeout("the server did not answer")


class PostgreSQL(Database):
    """Advisory locks write nothing to any row, so replicas that share one do not slow each other."""

    def __init__(self, url: URL, wait: float) -> None:
        engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args={
                "connect_timeout": max(2, round(wait)),
                "client_encoding": "utf8",
                "prepare_threshold": None,  # a prepared statement belongs to one session
            },
            isolation_level="READ COMMITTED",  # a statement after a lock sees what its last holder wrote
            pool_timeout=wait,
            pool_pre_ping=True,
            hide_parameters=True,
        )
        event.listen(engine, "do_connect", self._connect)
        event.listen(engine, "checkin", self._set_deadline)
        super().__init__(engine, wait)

    def _connect(self, _dialect: object, _record: object, arguments: Any, options: Any) -> object:
        connection = _TimedConnection.connect(*arguments, **options)
        self._set_deadline(connection)
        return connection

    def _set_deadline(self, connection: Any, _record: object = None, patient: bool = False) -> None:
        if connection is not None:
            connection.patience = _PATIENT_SECONDS if patient else self.wait + 1  # a lock times out first

    def _begin(self, connection: Connection, writes: bool, patient: bool) -> None:
        self._set_deadline(connection.connection.dbapi_connection, patient=patient)
        if writes:
            milliseconds = round(1000 * (_PATIENT_SECONDS if patient else self.wait))
            connection.exec_driver_sql(_SETTINGS, {"milliseconds": str(milliseconds)})
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")

    def _abandon(self, connection: Connection) -> None:
        connection.invalidate()

    def insert(self, table: Table) -> postgresql.Insert:
        return postgresql.insert(table)

    def insert_ids(self, connection: Connection, table: Table, ids: Sequence[bytes]) -> set[bytes]:
        statement = (
            "WITH offered AS (SELECT substr(%(ids)b, n, 16) AS id "
            "FROM generate_series(1, length(%(ids)b), 16) AS n), "
            f"added AS (INSERT INTO {table.name} SELECT id FROM offered ON CONFLICT DO NOTHING RETURNING id) "
            "SELECT id FROM offered EXCEPT SELECT id FROM added"
        )
        return set(connection.exec_driver_sql(statement, {"ids": b"".join(ids)}).scalars())

    def lock_setup(self, connection: Connection) -> None:
        _call(connection, f"pg_advisory_xact_lock({_SETUP}, 0)")

    def lock_collection(self, connection: Connection, collection: int, shared: bool = False) -> None:
        _call(connection, _wait_for(collection, shared))

    def claim_shard(self, connection: Connection, collection: int, shared: bool) -> int:
        # In one statement, since every waiting upload pays for each round trip. A lock can be taken twice.
        lock = _wait_for(collection, shared)
        tries = (f"pg_try_advisory_xact_lock({_SHARD}, {n}), {lock}" for n in itertools.count())
        return next(n for n, functions in enumerate(tries) if _call(connection, functions))

    def delete(self, table: Table, where: ColumnElement[bool]) -> None:
        with self._transaction(writes=True, patient=True) as connection:
            connection.execute(table.delete().where(where))

    def drop(self, table: Table) -> None:
        with self.writing() as connection:
            connection.execute(DropTable(table, if_exists=True))

    def erase_remnants(self) -> None:
        """A dropped table's files are gone. The write-ahead log is the server's to recycle."""


def _wait_for(collection: int, shared: bool) -> str:
    function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
    return f"{function}({_COLLECTION}, {collection:d})"


def _call(connection: Connection, functions: str) -> object:
    """What the first of them returns."""
    return connection.exec_driver_sql(f"SELECT {functions}").scalar()
