"""The labelling set, models, and the indexes that keep a large worklist quick."""

import secrets

import sqlalchemy as sa
from alembic import op

from stn_viewer.workspace.schema_steps import create_table, link, required

revision = "0002"
down_revision = "0001"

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


def _index(table: str, *columns: str) -> None:
    op.create_index(f"ix_{table}_{'_'.join(columns)}", table, list(columns))


def _worklist() -> None:
    for statement in _TRIGRAMS[op.get_bind().dialect.name]:
        op.execute(statement)
    _index("reads", "reader_id", "updated_at")
    _index("reports", "reader_id", "signed_sha256", "study_id")
    op.execute(
        "INSERT INTO reports (study_id, reader_id, revision, notes, created_at) "
        "SELECT study_id, reader_id, 0, '{}', min(reads.created_at) FROM reads JOIN nodules ON nodules.id = nodule_id "
        "WHERE revision > 0 AND NOT EXISTS (SELECT 1 FROM reports AS begun "
        "WHERE begun.study_id = nodules.study_id AND begun.reader_id = reads.reader_id) GROUP BY study_id, reader_id"
    )


def _cases() -> None:
    op.add_column("readers", sa.Column("blind", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("readers", sa.Column("turns", sa.Integer, nullable=False, server_default="0"))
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
    _index("cases", "stage", "reviewer_id", "rank")
    _index("cases", "stage", "lot")
    _index("cases", "holder_id", "held_until")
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
