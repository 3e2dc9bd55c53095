"""What every table has, the people who use the workspace, and the log of what they did."""

from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import JSON, DateTime, ForeignKey, MetaData, false
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship


def now() -> datetime:
    return datetime.now(UTC)


def in_utc(moment: datetime) -> datetime:
    """A stored time with its zone, which SQLite forgets."""
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


class Table(DeclarativeBase):
    # SQLite can alter a constraint only by name.
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {dict[str, Any]: JSON, list[Any]: JSON, datetime: DateTime(timezone=True)}

    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)
    created_at: Mapped[datetime] = mapped_column(default=now, sort_order=1)


class ReaderRow(Table):
    """A user, or the author of an imported table, who has no role."""

    __tablename__ = "readers"
    name: Mapped[str] = mapped_column(unique=True)  # the account
    printed_name: Mapped[str] = mapped_column(server_default="")
    role: Mapped[str | None]
    blind: Mapped[bool] = mapped_column(server_default=false())
    turns: Mapped[int] = mapped_column(server_default="0")  # cases that the queue has handed them


class EventRow(Table):
    """The audit log: who opened, signed, exported or rearranged what. Only ever added to."""

    __tablename__ = "events"
    reader_id: Mapped[int] = mapped_column(ForeignKey("readers.id"))
    action: Mapped[str]
    study_id: Mapped[int | None] = mapped_column(index=True)  # no foreign key, so that the log outlasts its subject
    details: Mapped[dict[str, Any]]
    reader: Mapped[ReaderRow] = relationship(lazy="joined")
