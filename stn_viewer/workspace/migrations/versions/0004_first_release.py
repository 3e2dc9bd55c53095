"""The tables of the first release."""

import secrets

import sqlalchemy as sa
from alembic import op

from stn_viewer.workspace.migrations.steps import create_index, create_table, link, required

revision = "0004"
down_revision = None

_TRIGRAMS = {
    "sqlite": (
        "CREATE VIRTUAL TABLE study_trigrams USING fts5"
        "(search_text, content=studies, content_rowid=id, tokenize='trigram case_sensitive 1')",
        "INSERT INTO study_trigrams (study_trigrams) VALUES ('rebuild')",
        "CREATE TRIGGER study_trigrams_add AFTER INSERT ON studies BEGIN "
        "INSERT INTO study_trigrams (rowid, search_text) VALUES (new.id, new.search_text); END",
    ),
    "postgresql": (
        "CREATE EXTENSION IF NOT EXISTS pg_trgm",
        "CREATE INDEX study_trigrams ON studies USING gin (search_text gin_trgm_ops) WITH (fastupdate = off)",
    ),
}


def upgrade() -> None:
    _reading()
    _worklist()
    _cases()
    create_table("secrets", *required(sa.String, "value"))
    secret = sa.text("INSERT INTO secrets (value, created_at) VALUES (:value, CURRENT_TIMESTAMP)")
    op.execute(secret.bindparams(value=secrets.token_hex(32)))
    create_table("exports", *required(sa.String, "sha256"), unique=["sha256"])
    create_table("models", *required(sa.String, "identity"), sa.Column("comparison", sa.JSON), unique=["identity"])
    create_table(
        "promotions",
        *required(sa.String, "identity"),
        link("reader_id", "readers"),
        *required(sa.JSON, "comparison"),
        link("rolled_back_by", "readers", nullable=True),
        sa.Column("rolled_back_at", sa.DateTime(timezone=True)),
    )


def _reading() -> None:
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
    create_table(
        "readers",
        *required(sa.String, "name"),
        sa.Column("blind", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("turns", sa.Integer, nullable=False, server_default="0"),
        unique=["name"],
    )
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
        sa.Column("sha256", sa.String, nullable=False, server_default=""),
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


def _worklist() -> None:
    for statement in _TRIGRAMS[op.get_bind().dialect.name]:
        op.execute(statement)
    create_index("reads", "reader_id", "updated_at")
    create_index("reports", "reader_id", "signed_sha256", "study_id")


def _cases() -> None:
    create_table(
        "cases",
        *required(sa.String, "key", "name", "patient", "credit", "terms", "stage"),
        link("read_id", "reads", nullable=True),
        *required(sa.JSON, "views", "links", "digests"),
        *required(sa.Double, "lot", "rank"),
        *required(sa.Boolean, "frozen", "withheld"),
        *required(sa.Integer, "revision"),
        *(sa.Column(name, sa.JSON) for name in ("label", "opinion")),
        *(link(name, "readers", nullable=True) for name in ("reviewer_id", "holder_id")),
        sa.Column("held_until", sa.DateTime(timezone=True)),
        unique=["key"],
        indexed=["read_id"],
    )
    create_index("cases", "stage", "reviewer_id", "rank")
    create_index("cases", "stage", "lot")
    create_index("cases", "holder_id", "held_until")
    create_table(
        "votes",
        link("case_id", "cases"),
        link("reader_id", "readers"),
        *required(sa.String, "kind"),
        *required(sa.Integer, "revision", "turn", "knew"),
        *(sa.Column(name, sa.JSON) for name in ("draft", "label")),
        sa.Column("verdict", sa.String),
        *required(sa.Boolean, "saw_model", "saw_others", "skipped"),
        unique=["case_id", "reader_id", "kind"],
    )
    create_table(
        "case_changes",
        link("case_id", "cases"),
        link("reader_id", "readers"),
        *required(sa.String, "action"),
        *(sa.Column(name, sa.JSON) for name in ("before", "after")),
        indexed=["case_id"],
    )
    create_table(
        "embeddings",
        link("case_id", "cases"),
        *required(sa.String, "model"),
        *required(sa.Integer, "revision"),
        *required(sa.LargeBinary, "vector"),
        unique=["case_id"],
    )
