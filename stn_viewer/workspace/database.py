"""Opening the SQLite file or a team's PostgreSQL, and bringing it up to date."""

import os
import sqlite3
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from engine.errors import UserError, first_line
from engine.files import publish
from stn_viewer.workspace.folders import scratch_in, writing_to
from stn_viewer.workspace.layout import BACKUPS_FOLDER, DATABASE_FILE
from stn_viewer.workspace.schema import LATEST_REVISION, replace_rows, revision_of, upgrade

_LOCK_WAIT_SECONDS = 2
_ANSWER_WITHIN_SECONDS = 30
_WRITERS_LOCK = 0x53544E
_SQLITE_CAUSES = {
    sqlite3.SQLITE_BUSY: "it is locked by another program",
    sqlite3.SQLITE_FULL: "the disk is full",
    sqlite3.SQLITE_READONLY: "it is read-only",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened; its folder may be read-only, or another user's",
    sqlite3.SQLITE_IOERR: "the disk is full, or has a fault",
    sqlite3.SQLITE_CORRUPT: "it is damaged; restore a backup",
}


class Database:
    """Writers take turns on either kind, so a check and the write that follows it are never parted."""

    def __init__(self, where: Path | URL, home: Path, name: str = "", *, may_be_new: bool = True) -> None:
        """If it needs a migration, a copy of it goes into `home` first."""
        self._name = name or (str(where) if isinstance(where, Path) else f"the database {where.database}")
        self.engine = _sqlite(where) if isinstance(where, Path) else _postgresql(where)
        try:
            self._migrate(home, may_be_new)
        except UserError:
            self.close()
            raise

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def transaction(self, *, writing: bool = False, migrating: bool = False) -> Iterator[Session]:
        try:
            engine = self.engine.execution_options(writing=writing, migrating=migrating)
            with Session(engine) as session, session.begin():
                yield session
        except DBAPIError as error:
            raise UserError(f"{self._name}: {_cause(error.orig or error)}") from None

    def snapshot(self, target: Path) -> None:
        """All of it as of one moment, as a new SQLite file. Writers carry on meanwhile."""
        target.touch(mode=0o600, exist_ok=False)
        with self.transaction() as session:
            source = session.connection()
            revision = revision_of(source)
            try:
                if isinstance(driver := source.connection.driver_connection, sqlite3.Connection):
                    with closing(sqlite3.connect(target)) as file:
                        driver.backup(file)
                else:
                    _convert(source, revision, target)
            except (sqlite3.Error, DBAPIError) as error:
                raise UserError(f"{self._name} could not be copied: {_cause(getattr(error, 'orig', error))}") from None

    def _migrate(self, home: Path, may_be_new: bool) -> None:
        with self.transaction() as session:
            if self._known_revision(session, may_be_new) == LATEST_REVISION:
                return
        with self.transaction(writing=True, migrating=True) as session:
            # Asked again, since another copy of the app may have had the lock first.
            if (revision := self._known_revision(session, may_be_new)) not in ("", LATEST_REVISION):
                self._set_aside(home, revision)
            upgrade(session.connection(), LATEST_REVISION)
        self.engine.dispose()  # that connection no longer checks foreign keys

    def _known_revision(self, session: Session, may_be_new: bool) -> str:
        if (revision := revision_of(session.connection())) > LATEST_REVISION:
            raise UserError(f"{self._name} is from a newer release of STN Viewer; upgrade to open it")
        if not (revision or may_be_new):
            raise UserError(f"{self._name} has been emptied or lost; restore a backup into a new workspace")
        return revision

    def _set_aside(self, home: Path, revision: str) -> None:
        with writing_to(backups := home / BACKUPS_FOLDER):
            for folder in (home, backups):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with scratch_in(home) as scratch:
                self.snapshot(copy := scratch / DATABASE_FILE)
                publish(copy, backups / f"revision-{revision}.sqlite3")


def _convert(source: Connection, revision: str, target: Path) -> None:
    engine = _sqlite(target)
    try:
        with engine.begin() as connection:
            upgrade(connection, revision)
            replace_rows(source, connection)
    finally:
        engine.dispose()


def _cause(error: BaseException) -> str:
    """PostgreSQL's other fields quote the row, which is patient data."""
    fields = error.args[0] if error.args else None
    if not isinstance(fields, dict):
        if "SSL" in str(error):
            return f"no trusted TLS connection could be made ({first_line(error)}); see sslrootcert in the manual"
        return _SQLITE_CAUSES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF) or first_line(error)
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
    arguments["ssl_context"] = _tls(url)
    url = url.set(drivername="postgresql+pg8000", query={}, password=url.password or os.environ.get("PGPASSWORD"))
    engine = create_engine(url, hide_parameters=True, pool_pre_ping=True, connect_args=arguments)
    event.listen(engine, "do_connect", _connect)
    event.listen(engine, "begin", _begin_shared)
    return engine


def _tls(url: URL) -> ssl.SSLContext | bool:
    """Another host must prove who it is, unless the URL waives that."""
    authority = url.query.get("sslrootcert")
    on_this_computer = url.host in ("localhost", "127.0.0.1", "::1")
    mode = url.query.get("sslmode") or ("disable" if on_this_computer and not authority else "verify-full")
    if mode != "verify-full":
        return mode == "require"
    try:
        return ssl.create_default_context(cafile=str(authority) if authority else None)
    except OSError as error:
        raise UserError(f"the certificate {authority} cannot be used ({first_line(error)})") from None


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
    if connection.get_execution_options().get("migrating"):
        connection.exec_driver_sql("PRAGMA foreign_keys = OFF")  # SQLite alters a table by making it again
    # A writer that took the lock only at its first write would fail, not wait, if another wrote meanwhile.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writing") else "BEGIN")
