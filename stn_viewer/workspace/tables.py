"""The database's tables. A change here needs a migration."""

from datetime import UTC, date, datetime
from typing import Any, ClassVar

from sqlalchemy import JSON, DateTime, ForeignKey, Index, MetaData, UniqueConstraint, false
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship


def now() -> datetime:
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
    type_annotation_map: ClassVar = {dict[str, Any]: JSON, list[Any]: JSON, datetime: DateTime(timezone=True)}

    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)
    created_at: Mapped[datetime] = mapped_column(default=now, sort_order=1)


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


class NoduleRow(Table):
    __tablename__ = "nodules"
    __table_args__ = (UniqueConstraint("study_id", "number"),)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    number: Mapped[int]
    study: Mapped[StudyRow] = relationship(lazy="joined")


class ReaderRow(Table):
    __tablename__ = "readers"
    name: Mapped[str] = mapped_column(unique=True)
    blind: Mapped[bool] = mapped_column(server_default=false())
    turns: Mapped[int] = mapped_column(server_default="0")  # cases that the queue has handed them


class ReadRow(Table):
    """One reader's answers for one nodule. Points, level and advice are derived, never stored."""

    __tablename__ = "reads"
    __table_args__ = (UniqueConstraint("nodule_id", "reader_id"), Index(None, "reader_id", "updated_at"))
    nodule_id: Mapped[int] = mapped_column(ForeignKey("nodules.id"))
    reader_id: Mapped[int] = mapped_column(ForeignKey("readers.id"), index=True)
    revision: Mapped[int] = mapped_column(default=0)
    composition: Mapped[str | None]
    echogenicity: Mapped[str | None]
    shape: Mapped[str | None]
    margin: Mapped[str | None]
    foci: Mapped[str | None]
    location: Mapped[str | None]
    pole: Mapped[str | None]
    sizes: Mapped[list[Any]]  # each with its axis, its source and any caliper
    calibrations: Mapped[list[Any]]
    biopsy: Mapped[str | None]
    override: Mapped[str | None]
    override_reason: Mapped[str]
    prior_nodule_id: Mapped[int | None] = mapped_column(ForeignKey("nodules.id"))
    removed: Mapped[bool]
    updated_at: Mapped[datetime] = mapped_column(default=now, onupdate=now)
    nodule: Mapped[NoduleRow] = relationship(lazy="joined", foreign_keys=nodule_id)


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


class ReportRow(Table):
    """One reader's notes on one study and, once signed, the report itself. It is there from their first edit."""

    __tablename__ = "reports"
    __table_args__ = (UniqueConstraint("study_id", "reader_id"), Index(None, "reader_id", "signed_sha256", "study_id"))
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"))
    reader_id: Mapped[int] = mapped_column(ForeignKey("readers.id"))
    revision: Mapped[int] = mapped_column(default=0)
    notes: Mapped[dict[str, Any]]
    signed: Mapped[str | None]  # JSON, kept as text so that its hash holds
    signed_sha256: Mapped[str | None]


class AddendumRow(Table):
    __tablename__ = "addenda"
    report_id: Mapped[int] = mapped_column(ForeignKey("reports.id"), index=True)
    reader_id: Mapped[int] = mapped_column(ForeignKey("readers.id"))
    text: Mapped[str]
    sha256: Mapped[str] = mapped_column(server_default="")  # of the text
    reader: Mapped[ReaderRow] = relationship(lazy="joined")


class SendingRow(Table):
    """A signed report's way to the PACS, kept until it arrives."""

    __tablename__ = "sendings"
    __table_args__ = (UniqueConstraint("report_id", "addenda"),)
    report_id: Mapped[int] = mapped_column(ForeignKey("reports.id"))
    addenda: Mapped[int]  # how many it had when it was queued
    last_error: Mapped[str] = mapped_column(default="")
    sent_at: Mapped[datetime | None]


class CaseRow(Table):
    """A nodule in the labelling set. `label`, `stage`, `reviewer_id` and `rank` follow from its votes."""

    __tablename__ = "cases"
    __table_args__ = (
        Index(None, "stage", "reviewer_id", "rank"),
        Index(None, "stage", "lot"),
        Index(None, "holder_id", "held_until"),
    )
    key: Mapped[str] = mapped_column(unique=True)  # the same whenever the same nodule is imported
    name: Mapped[str]
    patient: Mapped[str]
    credit: Mapped[str]
    terms: Mapped[str]
    read_id: Mapped[int | None] = mapped_column(ForeignKey("reads.id"), index=True)  # the signed one that it came from
    views: Mapped[list[Any]]
    links: Mapped[list[Any]]  # patient IDs, studies and pixels: cases that share one are one patient's
    digests: Mapped[list[Any]]  # of its pixels, as scanned and as exported, by which a model knows them
    lot: Mapped[float]  # its place in the random sample
    frozen: Mapped[bool] = mapped_column(default=False)
    withheld: Mapped[bool] = mapped_column(default=False)
    revision: Mapped[int] = mapped_column(default=0)
    label: Mapped[dict[str, Any] | None]
    stage: Mapped[str]
    reviewer_id: Mapped[int | None] = mapped_column(ForeignKey("readers.id"))  # while it has had just one
    rank: Mapped[float]
    opinion: Mapped[dict[str, Any] | None]  # the model's
    holder_id: Mapped[int | None] = mapped_column(ForeignKey("readers.id"))
    held_until: Mapped[datetime | None]


class VoteRow(Table):
    """One reader's own label for a case. Nobody else's action changes it."""

    __tablename__ = "votes"
    __table_args__ = (UniqueConstraint("case_id", "reader_id", "kind"),)
    case_id: Mapped[int] = mapped_column(ForeignKey("cases.id"))
    reader_id: Mapped[int] = mapped_column(ForeignKey("readers.id"))
    kind: Mapped[str]
    revision: Mapped[int] = mapped_column(default=0)
    draft: Mapped[dict[str, Any] | None]
    label: Mapped[dict[str, Any] | None]
    verdict: Mapped[str | None]
    turn: Mapped[int] = mapped_column(default=0)
    knew: Mapped[int] = mapped_column(default=0)
    saw_model: Mapped[bool] = mapped_column(default=False)
    saw_others: Mapped[bool] = mapped_column(default=False)
    skipped: Mapped[bool] = mapped_column(default=False)
    reader: Mapped[ReaderRow] = relationship(lazy="joined")


class CaseChangeRow(Table):
    """The log of a case: who, when, before and after. Only ever added to."""

    __tablename__ = "case_changes"
    case_id: Mapped[int] = mapped_column(ForeignKey("cases.id"), index=True)
    reader_id: Mapped[int] = mapped_column(ForeignKey("readers.id"))
    action: Mapped[str]
    before: Mapped[dict[str, Any] | None]
    after: Mapped[dict[str, Any] | None]
    reader: Mapped[ReaderRow] = relationship(lazy="joined")


class EmbeddingRow(Table):
    """Where the latest model to be asked places a case. It can always be made again."""

    __tablename__ = "embeddings"
    case_id: Mapped[int] = mapped_column(ForeignKey("cases.id"), unique=True)
    model: Mapped[str]
    revision: Mapped[int]  # of the case
    vector: Mapped[bytes]


class SecretRow(Table):
    """One row. Pseudonyms are made with it, and it is never exported."""

    __tablename__ = "secrets"
    value: Mapped[str]


class ExportRow(Table):
    """Its id is the version of an exported set of labels."""

    __tablename__ = "exports"
    sha256: Mapped[str] = mapped_column(unique=True)


class ModelRow(Table):
    __tablename__ = "models"
    identity: Mapped[str] = mapped_column(unique=True)
    comparison: Mapped[dict[str, Any] | None]  # its latest, with the model that was then in use


class PromotionRow(Table):
    """The latest that has not been rolled back names the model in use."""

    __tablename__ = "promotions"
    identity: Mapped[str]
    reader_id: Mapped[int] = mapped_column(ForeignKey("readers.id"))
    comparison: Mapped[dict[str, Any]]
    rolled_back_by: Mapped[int | None] = mapped_column(ForeignKey("readers.id"))
    rolled_back_at: Mapped[datetime | None]
