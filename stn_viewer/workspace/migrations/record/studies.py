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
