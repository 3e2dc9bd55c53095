"""What migrations are written with. Released ones rely on these as they are."""

from typing import Any

import sqlalchemy as sa
from alembic import op


def required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def link(name: str, table: str, *, nullable: bool = False) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, nullable=nullable, info={"to": f"{table}.id"})


def create_table(
    table: str, *columns: sa.Column[Any], unique: list[str] | None = None, indexed: list[str] | None = None
) -> None:
    op.create_table(
        table,
        *required(sa.Integer, "id"),
        *columns,
        *required(sa.DateTime(timezone=True), "created_at"),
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


def create_index(table: str, *columns: str) -> None:
    op.create_index(f"ix_{table}_{'_'.join(columns)}", table, list(columns))


def reflected(table: str) -> sa.Table:
    """As it is now in the database."""
    return sa.Table(table, sa.MetaData(), autoload_with=op.get_bind(), resolve_fks=False)


def rows_of(table: str) -> list[Any]:
    found = reflected(table)
    return list(op.get_bind().execute(found.select().order_by(found.c.id)))
