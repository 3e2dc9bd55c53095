"""Patients, studies, images and the outbox."""

from datetime import date, datetime

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from stn_viewer.workspace.tables.base import Table


class PatientRow(Table):
    """All blank for images with no header. Blank patients are never merged."""

    __tablename__ = "patients"
    identifier: Mapped[str] = mapped_column(index=True)
    issuer: Mapped[str]
    name: Mapped[str]
    birth_date: Mapped[date | None]


class StudyRow(Table):
    __tablename__ = "studies"
    __table_args__ = (Index(None, "purpose", "status", "id"),)
    patient_id: Mapped[int] = mapped_column(ForeignKey("patients.id"), index=True)
    uid: Mapped[str] = mapped_column(index=True)
    study_date: Mapped[date | None]
    first_file: Mapped[str]
    synthetic: Mapped[bool]
    purpose: Mapped[str] = mapped_column(server_default="reading")  # or "labelling"
    status: Mapped[str] = mapped_column(server_default="unread")
    search_text: Mapped[str]  # case-folded here, since SQLite folds only ASCII
    patient: Mapped[PatientRow] = relationship(lazy="joined")


class ImageRow(Table):
    __tablename__ = "images"
    __table_args__ = (UniqueConstraint("study_id", "sha256"),)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    sha256: Mapped[str] = mapped_column(index=True)
    file_name: Mapped[str]
    content: Mapped[str]  # the same for one image however it was wrapped, as when a PACS sends it again
    position: Mapped[str]
    frames: Mapped[int]
    thumbnail: Mapped[bytes]


class ViewingRow(Table):
    """That a reader has looked at an image."""

    __tablename__ = "viewings"
    __table_args__ = (UniqueConstraint("image_id", "reader_id"),)
    image_id: Mapped[int] = mapped_column(ForeignKey("images.id"))
    reader_id: Mapped[int] = mapped_column(ForeignKey("readers.id"))


class SendingRow(Table):
    """One version of a report on its way to one destination, kept until it arrives."""

    __tablename__ = "sendings"
    __table_args__ = (UniqueConstraint("report_id", "destination"),)
    report_id: Mapped[int] = mapped_column(ForeignKey("reports.id"))
    destination: Mapped[str]
    last_error: Mapped[str] = mapped_column(default="")
    sent_at: Mapped[datetime | None]
