"""The database's tables. A change here needs a migration."""

from datetime import UTC, date, datetime
from typing import Any, ClassVar

from sqlalchemy import JSON, DateTime, ForeignKey, MetaData, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship


def _now() -> datetime:
    return datetime.now(UTC)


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
    type_annotation_map: ClassVar = {dict[str, Any]: JSON, datetime: DateTime(timezone=True)}

    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)
    created_at: Mapped[datetime] = mapped_column(default=_now, sort_order=1)


class PatientRow(Table):
    """All blank for images with no header. Blank patients are never merged."""

    __tablename__ = "patients"
    identifier: Mapped[str] = mapped_column(index=True)
    issuer: Mapped[str]
    name: Mapped[str]
    birth_date: Mapped[date | None]


class StudyRow(Table):
    __tablename__ = "studies"
    patient_id: Mapped[int] = mapped_column(ForeignKey("patients.id"), index=True)
    uid: Mapped[str] = mapped_column(index=True)
    study_date: Mapped[date | None]
    first_file: Mapped[str]
    synthetic: Mapped[bool]
    patient: Mapped[PatientRow] = relationship(lazy="joined")


class ImageRow(Table):
    __tablename__ = "images"
    __table_args__ = (UniqueConstraint("study_id", "sha256"),)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    sha256: Mapped[str] = mapped_column(index=True)
    file_name: Mapped[str]


class NoduleRow(Table):
    __tablename__ = "nodules"
    __table_args__ = (UniqueConstraint("study_id", "number"),)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    number: Mapped[int]
    study: Mapped[StudyRow] = relationship(lazy="joined")


class ReaderRow(Table):
    __tablename__ = "readers"
    name: Mapped[str] = mapped_column(unique=True)


class ReadRow(Table):
    """One reader's answers for one nodule. Points, level and advice are derived, never stored."""

    __tablename__ = "reads"
    __table_args__ = (UniqueConstraint("nodule_id", "reader_id"),)
    nodule_id: Mapped[int] = mapped_column(ForeignKey("nodules.id"))
    reader_id: Mapped[int] = mapped_column(ForeignKey("readers.id"), index=True)
    revision: Mapped[int] = mapped_column(default=0)
    composition: Mapped[str | None]
    echogenicity: Mapped[str | None]
    shape: Mapped[str | None]
    margin: Mapped[str | None]
    foci: Mapped[str | None]
    location: Mapped[str | None]
    size_tenths_mm: Mapped[int | None]
    size_source: Mapped[str | None]
    updated_at: Mapped[datetime] = mapped_column(default=_now, onupdate=_now)
    nodule: Mapped[NoduleRow] = relationship(lazy="joined")


class ViewRow(Table):
    __tablename__ = "views"
    __table_args__ = (UniqueConstraint("read_id", "plane"),)
    read_id: Mapped[int] = mapped_column(ForeignKey("reads.id"))
    plane: Mapped[str]
    image_id: Mapped[int] = mapped_column(ForeignKey("images.id"), index=True)
    frame: Mapped[int]
    x0: Mapped[int | None]
    y0: Mapped[int | None]
    x1: Mapped[int | None]
    y1: Mapped[int | None]


class SuggestionRow(Table):
    """What one model said of one set of boxes. Never changed once written."""

    __tablename__ = "suggestions"
    __table_args__ = (UniqueConstraint("read_id", "boxes", "model"),)
    read_id: Mapped[int] = mapped_column(ForeignKey("reads.id"))
    boxes: Mapped[str]
    model: Mapped[str]
    body: Mapped[dict[str, Any]]


class ChangeRow(Table):
    """The log of a read: who, when, before and after. Only ever added to."""

    __tablename__ = "changes"
    read_id: Mapped[int] = mapped_column(ForeignKey("reads.id"), index=True)
    reader_id: Mapped[int] = mapped_column(ForeignKey("readers.id"))
    kind: Mapped[str]
    label: Mapped[str]
    before: Mapped[dict[str, Any]]
    after: Mapped[dict[str, Any]]
