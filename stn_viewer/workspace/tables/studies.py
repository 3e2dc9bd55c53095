"""Patients, studies, images, what was read from them, and the outbox."""

from datetime import date, datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint, false
from sqlalchemy.orm import Mapped, mapped_column, relationship

from stn_viewer.workspace.tables.base import Table


class PatientRow(Table):
    """One identity, as headers give it. Merging only links rows, so each study keeps the ID that it came with."""

    __tablename__ = "patients"
    identifier: Mapped[str] = mapped_column(index=True)
    issuer: Mapped[str]
    name: Mapped[str]
    birth_date: Mapped[date | None] = mapped_column(index=True)
    spellings: Mapped[list[Any]] = mapped_column(default=list, server_default="[]")  # of the name, besides `name`
    merged_into: Mapped[int | None] = mapped_column(index=True)  # a row that is not itself merged

    @property
    def person(self) -> int:
        """The same for every row of one person."""
        return self.merged_into or self.id


class DistinctRow(Table):
    """That two patients who look alike are not one person. It is stored both ways round."""

    __tablename__ = "distinct_patients"
    patient_id: Mapped[int] = mapped_column(ForeignKey("patients.id"), index=True)
    other_id: Mapped[int] = mapped_column(ForeignKey("patients.id"))


class StudyRow(Table):
    __tablename__ = "studies"
    __table_args__ = (Index(None, "purpose", "status", "id"),)
    patient_id: Mapped[int] = mapped_column(ForeignKey("patients.id"), index=True)
    uid: Mapped[str] = mapped_column(index=True)
    study_date: Mapped[date | None]
    first_file: Mapped[str]
    synthetic: Mapped[bool]
    purpose: Mapped[str] = mapped_column(server_default="reading")  # or "labelling", or "removed"
    status: Mapped[str] = mapped_column(server_default="unread")
    search_text: Mapped[str]  # case-folded here, since SQLite folds only ASCII
    details: Mapped[str] = mapped_column(server_default="{}")  # JSON; blank until its header has been read
    header_key: Mapped[str] = mapped_column(server_default="")  # of the header that its identity last came from
    receiving_until: Mapped[datetime | None]  # unless another image comes first
    is_prior: Mapped[bool] = mapped_column(server_default=false())  # fetched only to compare with
    wants_priors: Mapped[bool] = mapped_column(server_default=false(), index=True)
    unprepared: Mapped[int] = mapped_column(server_default="0", index=True)  # changes since it was last prepared
    patient: Mapped[PatientRow] = relationship(lazy="joined")


class StudyKeyRow(Table):
    """A fingerprint of a header or a folder, by which more images find their study even after it has been moved."""

    __tablename__ = "study_keys"
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    key: Mapped[str] = mapped_column(index=True)


class NoticeRow(Table):
    """Something that whoever opens the study must know, until one of them dismisses it."""

    __tablename__ = "notices"
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    kind: Mapped[str]
    text: Mapped[str]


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
    import_id: Mapped[int | None] = mapped_column(index=True)  # the event of the import that brought it
    # A row is never deleted, since signatures and label cases refer to it.
    removed: Mapped[bool] = mapped_column(server_default=false())
    moved_to: Mapped[int | None]  # its row in another study


class ImageReadingRow(Table):
    """What was read from one file's pixels. It can always be made again."""

    __tablename__ = "image_readings"
    sha256: Mapped[str] = mapped_column(unique=True)
    reader: Mapped[str]  # the version of the reading, the finder and the word lists
    body: Mapped[str]


class ScannerReportRow(Table):
    """The sizes in a scanner's structured report, which may arrive before its study's first image."""

    __tablename__ = "scanner_reports"
    key: Mapped[str] = mapped_column(index=True)  # as in `study_keys`
    body: Mapped[str]


class PreparationRow(Table):
    """A study's proposals and suggestions. They can always be made again."""

    __tablename__ = "preparations"
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), unique=True)
    body: Mapped[str]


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


class ClaimRow(Table):
    """That some seat is sending a version now, so that no other does. It lapses if that seat dies."""

    __tablename__ = "sending_claims"
    sending_id: Mapped[int] = mapped_column(unique=True)
    until: Mapped[datetime]
