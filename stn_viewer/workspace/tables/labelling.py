"""The labelling set, its exports, and the models that were trained on it."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint, false
from sqlalchemy.orm import Mapped, mapped_column, relationship

from stn_viewer.workspace.tables.base import ReaderRow, Table


class CaseRow(Table):
    """A nodule in the labelling set. The columns from `label` to `rank` follow from its votes."""

    __tablename__ = "cases"
    __table_args__ = (
        Index(None, "stage", "reviewer_id", "rank"),
        Index(None, "stage", "random_key"),
        Index(None, "holder_id", "held_until"),
        Index(None, "assignee_id", "stage", "rank"),
    )
    key: Mapped[str] = mapped_column(unique=True)  # pseudonyms are made from it, so it never changes
    name: Mapped[str] = mapped_column(index=True)
    series: Mapped[str] = mapped_column(server_default="")  # parts two tables that use one id for different nodules
    patient: Mapped[str]
    credit: Mapped[str]
    terms: Mapped[str]
    read_id: Mapped[int | None] = mapped_column(ForeignKey("reads.id"), index=True)  # the signed one that it came from
    finding: Mapped[int | None]  # its key in that read, until an amendment withdraws it
    views: Mapped[list[Any]]
    links: Mapped[list[Any]]  # patient IDs, studies and pixels: cases that share one are one patient's
    digests: Mapped[list[Any]]  # of its pixels, as scanned and as exported, by which a model knows them
    signatures: Mapped[list[Any] | None]  # of its look, which outlasts cleaning; the first release stored none
    random_key: Mapped[float]  # under 1; its place in the random sample
    frozen: Mapped[bool] = mapped_column(default=False)
    withheld: Mapped[bool] = mapped_column(default=False)
    blind: Mapped[bool] = mapped_column(server_default=false())  # every read of it must be
    assignee_id: Mapped[int | None] = mapped_column(ForeignKey("readers.id"))  # until they have voted
    revision: Mapped[int] = mapped_column(default=0)
    label: Mapped[dict[str, Any] | None]
    stage: Mapped[str]
    model_labelled: Mapped[bool] = mapped_column(server_default=false())
    outcome: Mapped[str | None]  # as imported
    extra: Mapped[dict[str, Any] | None]
    reviewer_id: Mapped[int | None] = mapped_column(ForeignKey("readers.id"))  # while it has had just one
    rank: Mapped[float]
    outdated: Mapped[bool] = mapped_column(server_default=false(), index=True)  # settled by an earlier release's rules
    opinion: Mapped[dict[str, Any] | None]  # the model's
    holder_id: Mapped[int | None] = mapped_column(ForeignKey("readers.id"))
    held_until: Mapped[datetime | None]


class CaseSourceRow(Table):
    """The index from a frame to the cases that it shows."""

    __tablename__ = "case_sources"
    case_id: Mapped[int] = mapped_column(ForeignKey("cases.id"), index=True)
    source: Mapped[str] = mapped_column(index=True)


class VoteRow(Table):
    """One reader's own label for a case. Nobody else's action changes it."""

    __tablename__ = "votes"
    __table_args__ = (UniqueConstraint("case_id", "reader_id", "kind"),)
    case_id: Mapped[int] = mapped_column(ForeignKey("cases.id"))
    reader_id: Mapped[int] = mapped_column(ForeignKey("readers.id"))
    kind: Mapped[str]
    edits: Mapped[int] = mapped_column(default=0)
    draft: Mapped[dict[str, Any] | None]
    label: Mapped[dict[str, Any] | None]
    verdict: Mapped[str | None]  # blank while it is only a draft
    note: Mapped[str] = mapped_column(server_default="")  # why it is a flag
    case_revision: Mapped[int] = mapped_column(default=0)  # that it made
    seen_revision: Mapped[int] = mapped_column(default=0)
    saw_model: Mapped[bool] = mapped_column(default=False)
    saw_others: Mapped[bool] = mapped_column(default=False)
    saw_box: Mapped[bool] = mapped_column(server_default=false())
    skipped: Mapped[bool] = mapped_column(default=False)
    # These three are an import's.
    model_labelled: Mapped[bool] = mapped_column(server_default=false())
    outcome: Mapped[str | None]
    extra: Mapped[dict[str, Any] | None]
    reader: Mapped[ReaderRow] = relationship(lazy="joined")


class ImportRow(Table):
    """One run of importing labels or images. Undoing it deletes it."""

    __tablename__ = "label_imports"
    reader_id: Mapped[int] = mapped_column(ForeignKey("readers.id"))  # who ran it
    labeller_id: Mapped[int] = mapped_column(ForeignKey("readers.id"))  # whose labels they are
    source: Mapped[str]


class ImportStepRow(Table):
    """What an import found of a case before it changed it."""

    __tablename__ = "label_import_steps"
    import_id: Mapped[int] = mapped_column(ForeignKey("label_imports.id"), index=True)
    case_id: Mapped[int] = mapped_column(ForeignKey("cases.id"), index=True)
    before: Mapped[dict[str, Any]]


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


class RedactionRow(Table):
    """The boxes that are blacked out in every image of one scanner's layout."""

    __tablename__ = "redactions"
    layout: Mapped[str] = mapped_column(unique=True)
    boxes: Mapped[list[Any]]


class CleaningRow(Table):
    """What de-identifying a frame gave. It can always be made again."""

    __tablename__ = "cleanings"
    key: Mapped[str] = mapped_column(unique=True)  # a hash of all that it depends on
    kept: Mapped[bytes]  # a compressed mask of the pixels that stay
    withheld_for: Mapped[str]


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
    name: Mapped[str] = mapped_column(server_default="")
    comparison: Mapped[dict[str, Any] | None]  # its latest, with the model that was then in use


class PromotionRow(Table):
    """The latest that has not been rolled back names the model in use."""

    __tablename__ = "promotions"
    identity: Mapped[str]
    reader_id: Mapped[int] = mapped_column(ForeignKey("readers.id"))
    comparison: Mapped[dict[str, Any]]
    rolled_back_by: Mapped[int | None] = mapped_column(ForeignKey("readers.id"))
    rolled_back_at: Mapped[datetime | None]
