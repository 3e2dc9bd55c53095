"""Patients, studies, images and people."""

import sqlalchemy as sa
from alembic import op

from stn_viewer.workspace.migrations.steps import create_index, create_table, link, required


def upgrade() -> None:
    op.add_column("readers", sa.Column("printed_name", sa.String, nullable=False, server_default=""))
    op.add_column("readers", sa.Column("role", sa.String))
    create_table(
        "events",
        link("reader_id", "readers"),
        *required(sa.String, "action"),
        sa.Column("study_id", sa.Integer),
        *required(sa.JSON, "details"),
        indexed=["study_id"],
    )
    op.add_column("studies", sa.Column("purpose", sa.String, nullable=False, server_default="reading"))
    op.add_column("studies", sa.Column("status", sa.String, nullable=False, server_default="unread"))
    create_index("studies", "purpose", "status", "id")
    create_table("viewings", link("image_id", "images"), link("reader_id", "readers"), unique=["image_id", "reader_id"])
    _patients()
    _studies()
    _images()
    until = required(sa.DateTime(timezone=True), "until")
    create_table("sending_claims", *required(sa.Integer, "sending_id"), *until, unique=["sending_id"])


def _patients() -> None:
    op.add_column("patients", sa.Column("spellings", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("patients", sa.Column("merged_into", sa.Integer))
    for column in ("birth_date", "merged_into"):
        create_index("patients", column)
    create_table(
        "distinct_patients", link("patient_id", "patients"), link("other_id", "patients"), indexed=["patient_id"]
    )


def _studies() -> None:
    op.add_column("studies", sa.Column("details", sa.String, nullable=False, server_default="{}"))
    op.add_column("studies", sa.Column("header_key", sa.String, nullable=False, server_default=""))
    op.add_column("studies", sa.Column("receiving_until", sa.DateTime(timezone=True)))
    op.add_column("studies", sa.Column("unprepared", sa.Integer, nullable=False, server_default="0"))
    for flag in ("is_prior", "wants_priors"):
        op.add_column("studies", sa.Column(flag, sa.Boolean, nullable=False, server_default=sa.false()))
    for column in ("wants_priors", "unprepared"):
        create_index("studies", column)
    op.execute("UPDATE studies SET details = ''")  # the app fills them in from the archived headers
    if op.get_bind().dialect.name == "sqlite":
        op.execute(
            "CREATE TRIGGER study_trigrams_change AFTER UPDATE OF search_text ON studies BEGIN "
            "INSERT INTO study_trigrams (study_trigrams, rowid, search_text) "
            "VALUES ('delete', old.id, old.search_text); "
            "INSERT INTO study_trigrams (rowid, search_text) VALUES (new.id, new.search_text); END"
        )
    create_table("study_keys", link("study_id", "studies"), *required(sa.String, "key"), indexed=["study_id", "key"])
    create_table("notices", link("study_id", "studies"), *required(sa.String, "kind", "text"), indexed=["study_id"])


def _images() -> None:
    op.add_column("images", sa.Column("import_id", sa.Integer))
    op.add_column("images", sa.Column("removed", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("images", sa.Column("moved_to", sa.Integer))
    create_index("images", "import_id")
    create_table("image_readings", *required(sa.String, "sha256", "reader", "body"), unique=["sha256"])
    create_table("scanner_reports", *required(sa.String, "key", "body"), indexed=["key"])
    create_table("preparations", link("study_id", "studies"), *required(sa.String, "body"), unique=["study_id"])
