"""Opening the SQLite file, and bringing it up to date."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, inspect, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from engine.errors import UserError, first_line

LATEST_REVISION = "0001"
MIGRATIONS = Path(__file__).parent / "migrations"
_LOCK_WAIT_SECONDS = 2


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        if not path.exists():
            path.touch(mode=0o600)
        url = URL.create("sqlite", database=str(path))
        # Parameters are patient data, and would otherwise be quoted in errors.
        self.engine = create_engine(url, hide_parameters=True, connect_args={"timeout": _LOCK_WAIT_SECONDS})
        event.listen(self.engine, "connect", _configure)
        event.listen(self.engine, "begin", _begin)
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
            raise UserError(f"{self._path}: {first_line(error.orig or error)}") from error

    def _migrate(self) -> None:
        with self.transaction() as session:
            versioned = inspect(session.connection()).has_table("alembic_version")
            revision = session.scalar(text("SELECT version_num FROM alembic_version")) if versioned else ""
        if revision == LATEST_REVISION:
            return
        if revision and revision > LATEST_REVISION:
            raise UserError(f"{self._path} is from a newer release of STN Viewer; upgrade to open it")
        # Alembic is slow to import, and seldom needed.
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        with self.transaction(writing=True) as session:
            config.attributes["connection"] = session.connection()
            command.upgrade(config, "head")


def _configure(connection: Any, _record: Any) -> None:
    connection.isolation_level = None  # sqlite3 would otherwise leave schema changes outside the transaction
    for setting in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {setting}")


def _begin(connection: Connection) -> None:
    # A writer that took the lock only at its first write would fail, not wait, if another wrote meanwhile.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writing") else "BEGIN")
