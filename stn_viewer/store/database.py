"""Opening the SQLite file or a team's PostgreSQL, and bringing it up to date."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from engine.errors import UserError, first_line

LATEST_REVISION = "0003"
MIGRATIONS = Path(__file__).parent / "migrations"
_LOCK_WAIT_SECONDS = 2
_ANSWER_WITHIN_SECONDS = 30
_WRITERS_LOCK = 0x53544E


class Database:
    """Writers take turns on either kind, so a check and the write that follows it are never parted."""

    def __init__(self, where: Path | URL) -> None:
        self._name = str(where) if isinstance(where, Path) else f"the database {where.database}"
        self.engine = _sqlite(where) if isinstance(where, Path) else _postgresql(where)
        try:
            self._migrate()
        except UserError:
            self.engine.dispose()
            raise

    @contextmanager
    def transaction(self, *, writing: bool = False) -> Iterator[Session]:
        try:
            with Session(self.engine.execution_options(writing=writing)) as session, session.begin():
                yield session
        except DBAPIError as error:
            raise UserError(f"{self._name}: {_cause(error)}") from None

    def _migrate(self) -> None:
        with self.transaction() as session:
            versioned = inspect(session.connection()).has_table("alembic_version")
            revision = session.scalar(text("SELECT version_num FROM alembic_version")) if versioned else ""
        if revision == LATEST_REVISION:
            return
        if revision and revision > LATEST_REVISION:
            raise UserError(f"{self._name} is from a newer release of STN Viewer; upgrade to open it")
        # Alembic is slow to import, and seldom needed.
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        with self.transaction(writing=True) as session:
            config.attributes["connection"] = session.connection()
            command.upgrade(config, "head")


def _cause(error: DBAPIError) -> str:
    """PostgreSQL's other fields quote the row, which is patient data."""
    fields = error.orig.args[0] if error.orig and error.orig.args else None
    if not isinstance(fields, dict):
        return first_line(error.orig or error)
    return fields["M"] + ("; give the password in PGPASSWORD, or in the URL" if fields["C"] == "28P01" else "")


def _sqlite(path: Path) -> Engine:
    if not path.exists():
        path.touch(mode=0o600)
    url = URL.create("sqlite", database=str(path))
    # Parameters are patient data, and would otherwise be quoted in errors.
    engine = create_engine(url, hide_parameters=True, connect_args={"timeout": _LOCK_WAIT_SECONDS})
    event.listen(engine, "connect", _configure)
    event.listen(engine, "begin", _begin)
    return engine


def _postgresql(url: URL) -> Engine:
    settings = {"timezone": "UTC", "lock_timeout": f"{_LOCK_WAIT_SECONDS}s"}
    arguments: dict[str, Any] = {"timeout": _ANSWER_WITHIN_SECONDS, "startup_params": settings}
    if authority := url.query.get("sslrootcert"):
        try:
            arguments["ssl_context"] = ssl.create_default_context(cafile=str(authority))
        except OSError as error:
            raise UserError(f"the certificate {authority} cannot be used ({first_line(error)})") from None
    url = url.set(drivername="postgresql+pg8000", query={}, password=url.password or os.environ.get("PGPASSWORD"))
    engine = create_engine(url, hide_parameters=True, pool_pre_ping=True, connect_args=arguments)
    event.listen(engine, "do_connect", _connect)
    event.listen(engine, "begin", _begin_shared)
    return engine


def _connect(dialect: Any, _record: Any, arguments: Any, options: Any) -> Any:
    try:
        return dialect.connect(*arguments, **{"password": ""} | options)  # the driver trips over none at all
    except OSError as error:  # the driver lets a refused certificate through as it is
        raise dialect.loaded_dbapi.InterfaceError(first_line(error)) from None


def _begin_shared(connection: Connection) -> None:
    if connection.get_execution_options().get("writing"):
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})")
    else:
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")


def _configure(connection: Any, _record: Any) -> None:
    connection.isolation_level = None  # sqlite3 would otherwise leave schema changes outside the transaction
    for setting in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {setting}")


def _begin(connection: Connection) -> None:
    # A writer that took the lock only at its first write would fail, not wait, if another wrote meanwhile.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writing") else "BEGIN")
