"""Reads, their logs, biopsies and signed reports."""

import hashlib
from datetime import date
from typing import Any

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from stn_viewer.workspace.tables.base import ReaderRow, Table


class ReadRow(Table):
    """The findings of one study. It is there from the first edit."""

    __tablename__ = "reads"
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    # Blank for the read that the team shares. Otherwise, whose independent second read it is.
    second_reader_id: Mapped[int | None] = mapped_column(ForeignKey("readers.id"))
    revision: Mapped[int] = mapped_column(default=0)
    value: Mapped[dict[str, Any]]
    locked: Mapped[bool] = mapped_column(default=False)  # signed, and not being amended


class ChangeRow(Table):
    """The log of a read: who changed which parts, from what to what. A run of keystrokes or nudges is one row."""

    __tablename__ = "changes"
    read_id: Mapped[int] = mapped_column(ForeignKey("reads.id"), index=True)
    reader_id: Mapped[int] = mapped_column(ForeignKey("readers.id"), index=True)
    revision: Mapped[int]  # that it made
    kind: Mapped[str]
    label: Mapped[str]
    before: Mapped[dict[str, Any]]
    after: Mapped[dict[str, Any]]
    reader: Mapped[ReaderRow] = relationship(lazy="joined")


class BiopsyRow(Table):
    """A result for the lesion that a finding shows. It is apart from the read, since it may come after signing."""

    __tablename__ = "biopsies"
    read_id: Mapped[int] = mapped_column(ForeignKey("reads.id"), index=True)
    finding: Mapped[int]  # its key in the read
    reader_id: Mapped[int] = mapped_column(ForeignKey("readers.id"))
    result: Mapped[str]
    day: Mapped[date | None]
    withdrawn: Mapped[bool] = mapped_column(default=False)


class SuggestionRow(Table):
    """What one model said of one set of boxes. Never changed once written."""

    __tablename__ = "suggestions"
    __table_args__ = (UniqueConstraint("read_id", "boxes", "model"),)
    read_id: Mapped[int] = mapped_column(ForeignKey("reads.id"))
    boxes: Mapped[str]
    model: Mapped[str]
    body: Mapped[dict[str, Any]]


def report_hash(record: str, document: str) -> str:
    return hashlib.sha256((record + document).encode()).hexdigest()


class ReportRow(Table):
    """One signed version of a report. Never changed once written. Its JSON is kept as text, so that its hash holds."""

    __tablename__ = "reports"
    __table_args__ = (UniqueConstraint("read_id", "version"),)
    read_id: Mapped[int] = mapped_column(ForeignKey("reads.id"))
    version: Mapped[int]
    revision: Mapped[int]  # of the read
    reader_id: Mapped[int] = mapped_column(ForeignKey("readers.id"))
    record: Mapped[str]  # who signed which values, for which patient and images
    document: Mapped[str]  # its final text, sections and assessments
    sha256: Mapped[str]  # of those two
    due: Mapped[date | None] = mapped_column(index=True)  # the next scan that it asks for
