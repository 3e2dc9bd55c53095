"""Patients, studies, images, nodules, readers, reads and reports."""

import sqlalchemy as sa

from stn_viewer.workspace.schema_steps import create_table, link, required

revision = "0001"
down_revision = None


def upgrade() -> None:
    create_table(
        "patients",
        *required(sa.String, "identifier", "issuer", "name"),
        sa.Column("birth_date", sa.Date),
        indexed=["identifier"],
    )
    create_table(
        "studies",
        link("patient_id", "patients"),
        *required(sa.String, "uid", "first_file", "search_text"),
        sa.Column("study_date", sa.Date),
        *required(sa.Boolean, "synthetic"),
        indexed=["patient_id", "uid"],
    )
    create_table(
        "images",
        link("study_id", "studies"),
        *required(sa.String, "sha256", "file_name", "content", "position"),
        *required(sa.Integer, "frames"),
        *required(sa.LargeBinary, "thumbnail"),
        unique=["study_id", "sha256"],
        indexed=["sha256"],
    )
    create_table("nodules", link("study_id", "studies"), *required(sa.Integer, "number"), unique=["study_id", "number"])
    create_table("readers", *required(sa.String, "name"), unique=["name"])
    answers = "composition", "echogenicity", "shape", "margin", "foci", "location", "pole", "biopsy", "override"
    create_table(
        "reads",
        link("nodule_id", "nodules"),
        link("reader_id", "readers"),
        *required(sa.Integer, "revision"),
        *(sa.Column(name, sa.String) for name in answers),
        *required(sa.JSON, "sizes", "calibrations"),
        *required(sa.String, "override_reason"),
        link("prior_nodule_id", "nodules", nullable=True),
        *required(sa.Boolean, "removed"),
        *required(sa.DateTime(timezone=True), "updated_at"),
        unique=["nodule_id", "reader_id"],
        indexed=["reader_id"],
    )
    create_table(
        "views",
        link("read_id", "reads"),
        *required(sa.String, "plane"),
        link("image_id", "images"),
        *required(sa.Integer, "frame"),
        *(sa.Column(name, sa.Integer) for name in ("x0", "y0", "x1", "y1")),
        unique=["read_id", "plane"],
        indexed=["image_id"],
    )
    create_table(
        "suggestions",
        link("read_id", "reads"),
        *required(sa.String, "boxes", "model"),
        *required(sa.JSON, "body"),
        unique=["read_id", "boxes", "model"],
    )
    create_table(
        "changes",
        link("read_id", "reads"),
        link("reader_id", "readers"),
        *required(sa.String, "kind", "label"),
        *required(sa.JSON, "before", "after"),
        indexed=["read_id"],
    )
    create_table(
        "reports",
        link("study_id", "studies"),
        link("reader_id", "readers"),
        *required(sa.Integer, "revision"),
        *required(sa.JSON, "notes"),
        *(sa.Column(name, sa.String) for name in ("signed", "signed_sha256")),
        unique=["study_id", "reader_id"],
    )
    create_table(
        "addenda",
        link("report_id", "reports"),
        link("reader_id", "readers"),
        *required(sa.String, "text"),
        indexed=["report_id"],
    )
    create_table(
        "sendings",
        link("report_id", "reports"),
        *required(sa.Integer, "addenda"),
        *required(sa.String, "last_error"),
        sa.Column("sent_at", sa.DateTime(timezone=True)),
        unique=["report_id", "addenda"],
    )
