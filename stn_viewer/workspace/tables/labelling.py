"""The labelling set, its exports, and the models that were trained on it."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from stn_viewer.workspace.tables.base import ReaderRow, Table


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
    finding: Mapped[int | None]  # its key in that read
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


class AdoptionRow(Table):
    """A signed version of a report whose nodules have been copied into the labelling set."""

    __tablename__ = "adoptions"
    report_id: Mapped[int] = mapped_column(ForeignKey("reports.id"), unique=True)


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
