"""An addendum has a hash, as its report has, so that a changed one is found."""

import hashlib

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("addenda", sa.Column("sha256", sa.String, nullable=False, server_default=""))
    for key, text in op.get_bind().execute(sa.text("SELECT id, text FROM addenda")).all():
        statement = sa.text("UPDATE addenda SET sha256 = :digest WHERE id = :key")
        op.execute(statement.bindparams(digest=hashlib.sha256(text.encode()).hexdigest(), key=key))
