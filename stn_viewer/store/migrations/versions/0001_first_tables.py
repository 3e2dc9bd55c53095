"""Patients, studies, images, nodules, readers, reads and reports."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    _table(
        "patients",
        *_required(sa.String, "identifier", "issuer", "name"),
        sa.Column("birth_date", sa.Date),
        indexed=["identifier"],
    )
    _table(
        "studies",
        _link("patient_id", "patients"),
        *_required(sa.String, "uid", "first_file", "search_text"),
        sa.Column("study_date", sa.Date),
        *_required(sa.Boolean, "synthetic"),
        indexed=["patient_id", "uid"],
    )
    _table(
        "images",
        _link("study_id", "studies"),
        *_required(sa.String, "sha256", "file_name", "content", "position"),
        *_required(sa.Integer, "frames"),
        *_required(sa.LargeBinary, "thumbnail"),
        unique=["study_id", "sha256"],
        indexed=["sha256"],
    )
    _table("nodules", _link("study_id", "studies"), *_required(sa.Integer, "number"), unique=["study_id", "number"])
    _table("readers", *_required(sa.String, "name"), unique=["name"])
    answers = "composition", "echogenicity", "shape", "margin", "foci", "location", "pole", "biopsy", "override"
    _table(
        "reads",
        _link("nodule_id", "nodules"),
        _link("reader_id", "readers"),
        *_required(sa.Integer, "revision"),
        *(sa.Column(name, sa.String) for name in answers),
        *_required(sa.JSON, "sizes", "calibrations"),
        *_required(sa.String, "override_reason"),
        _link("prior_nodule_id", "nodules", nullable=True),
        *_required(sa.Boolean, "removed"),
        *_required(sa.DateTime(timezone=True), "updated_at"),
        unique=["nodule_id", "reader_id"],
        indexed=["reader_id"],
    )
    _table(
        "views",
        _link("read_id", "reads"),
        *_required(sa.String, "plane"),
        _link("image_id", "images"),
        *_required(sa.Integer, "frame"),
        *(sa.Column(name, sa.Integer) for name in ("x0", "y0", "x1", "y1")),
        unique=["read_id", "plane"],
        indexed=["image_id"],
    )
    _table(
        "suggestions",
        _link("read_id", "reads"),
        *_required(sa.String, "boxes", "model"),
        *_required(sa.JSON, "body"),
        unique=["read_id", "boxes", "model"],
    )
    _table(
        "changes",
        _link("read_id", "reads"),
        _link("reader_id", "readers"),
        *_required(sa.String, "kind", "label"),
        *_required(sa.JSON, "before", "after"),
        indexed=["read_id"],
    )
    _table(
        "reports",
        _link("study_id", "studies"),
        _link("reader_id", "readers"),
        *_required(sa.Integer, "revision"),
        *_required(sa.JSON, "notes"),
        *(sa.Column(name, sa.String) for name in ("signed", "signed_sha256")),
        unique=["study_id", "reader_id"],
    )
    _table(
        "addenda",
        _link("report_id", "reports"),
        _link("reader_id", "readers"),
        *_required(sa.String, "text"),
        indexed=["report_id"],
    )
    _table(
        "sendings",
        _link("report_id", "reports"),
        *_required(sa.Integer, "addenda"),
        *_required(sa.String, "last_error"),
        sa.Column("sent_at", sa.DateTime(timezone=True)),
        unique=["report_id", "addenda"],
    )


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _link(name: str, table: str, *, nullable: bool = False) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, nullable=nullable, info={"to": f"{table}.id"})


def _table(
    table: str, *columns: sa.Column[Any], unique: list[str] | None = None, indexed: list[str] | None = None
) -> None:
    op.create_table(
        table,
        *_required(sa.Integer, "id"),
        *columns,
        *_required(sa.DateTime(timezone=True), "created_at"),
        sa.PrimaryKeyConstraint("id", name=f"pk_{table}"),
        *(
            sa.ForeignKeyConstraint([column.name], [column.info["to"]], name=f"fk_{table}_{column.name}")
            for column in columns
            if column.info
        ),
        *([sa.UniqueConstraint(*unique, name=f"uq_{table}_{'_'.join(unique)}")] if unique else []),
    )
    for name in indexed or ():
        op.create_index(f"ix_{table}_{name}", table, [name])
