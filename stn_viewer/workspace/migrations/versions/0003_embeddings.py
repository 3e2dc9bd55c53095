"""Where a model places each labelled case, for finding similar ones."""

import sqlalchemy as sa

from stn_viewer.workspace.schema_steps import create_table, link, required

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    create_table(
        "embeddings",
        link("case_id", "cases"),
        *required(sa.String, "model"),
        *required(sa.Integer, "revision"),
        *required(sa.LargeBinary, "vector"),
        unique=["case_id"],
    )
