"""A database's revision, and moving its rows to another of the same revision."""

from pathlib import Path

from sqlalchemy import Connection, MetaData, func, inspect, select, text

LATEST_REVISION = "0005"
MIGRATIONS = Path(__file__).parent / "migrations"
_ROWS_AT_ONCE = 500
_NOT_COPIED = ("alembic_version", "study_trigrams")


def revision_of(connection: Connection) -> str:
    """Blank if it has no tables yet."""
    versioned = inspect(connection).has_table("alembic_version")
    return (versioned and connection.scalar(text("SELECT version_num FROM alembic_version"))) or ""


def upgrade(connection: Connection, revision: str) -> None:
    # Alembic is slow to import, and seldom needed.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)


def replace_rows(source: Connection, target: Connection) -> None:
    """Between SQLite and PostgreSQL, either way. Each keeps its own search index up to date."""
    theirs, ours = _tables(source), _tables(target)
    for table in reversed(ours.sorted_tables):
        target.execute(table.delete())
    for table in ours.sorted_tables:
        origin, last = theirs.tables[table.name], 0
        page = select(origin).order_by(origin.c.id).limit(_ROWS_AT_ONCE)
        while rows := [dict(row) for row in source.execute(page.where(origin.c.id > last)).mappings()]:
            target.execute(table.insert(), rows)
            last = rows[-1]["id"]
        if last and target.dialect.name == "postgresql":
            target.execute(select(func.setval(func.pg_get_serial_sequence(table.name, "id"), last)))


def _tables(connection: Connection) -> MetaData:
    """As they are there, which may be an earlier revision than the code's."""
    (found := MetaData()).reflect(connection, only=lambda name, _: not name.startswith(_NOT_COPIED))
    return found
