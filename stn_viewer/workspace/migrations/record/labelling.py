"""The labelling set."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from stn_viewer.workspace.migrations.steps import create_index, create_table, link, reflected, required, rows_of


def upgrade() -> None:
    _alter_tables()
    _create_tables()
    _convert_labels()
    _take_cases_off_the_worklist()


def _flags(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false()) for name in names]


def _text(name: str) -> sa.Column[Any]:
    return sa.Column(name, sa.String, nullable=False, server_default="")


def _imported_facts() -> list[sa.Column[Any]]:
    return [*_flags("model_labelled"), sa.Column("outcome", sa.String), sa.Column("extra", sa.JSON)]


def _alter_tables() -> None:
    op.drop_index("ix_cases_stage_lot", "cases")
    with op.batch_alter_table("cases") as cases:
        cases.alter_column("lot", new_column_name="random_key")
        optional = sa.Column("assignee_id", sa.Integer), sa.Column("signatures", sa.JSON)
        for column in (_text("series"), *_flags("blind", "outdated"), *optional, *_imported_facts()):
            cases.add_column(column)
        cases.create_foreign_key("fk_cases_assignee_id", "readers", ["assignee_id"], ["id"])
    for columns in (("stage", "random_key"), ("assignee_id", "stage", "rank"), ("name",), ("outdated",)):
        create_index("cases", *columns)
    for old, new in {"revision": "edits", "turn": "case_revision", "knew": "seen_revision"}.items():
        op.alter_column("votes", old, new_column_name=new)
    for column in (_text("note"), *_flags("saw_box"), *_imported_facts()):
        op.add_column("votes", column)
    op.add_column("models", _text("name"))


def _create_tables() -> None:
    create_table("adoptions", link("report_id", "reports"), unique=["report_id"])
    create_table(
        "case_sources", link("case_id", "cases"), *required(sa.String, "source"), indexed=["case_id", "source"]
    )
    people = link("reader_id", "readers"), link("labeller_id", "readers")
    create_table("label_imports", *people, *required(sa.String, "source"))
    links = link("import_id", "label_imports"), link("case_id", "cases")
    create_table("label_import_steps", *links, *required(sa.JSON, "before"), indexed=["import_id", "case_id"])
    create_table("redactions", *required(sa.String, "layout"), *required(sa.JSON, "boxes"), unique=["layout"])
    cleaning = *required(sa.String, "key", "withheld_for"), *required(sa.LargeBinary, "kept")
    create_table("cleanings", *cleaning, unique=["key"])


def _convert_labels() -> None:
    """A label's boxes become markings, which can also hold an outline and a plane."""

    def converted(label: dict[str, Any]) -> dict[str, Any]:
        answers = {name: value for name, value in label.items() if name != "boxes"}
        return answers | {"markings": [{"box": box} for box in label["boxes"]]}

    connection = op.get_bind()
    for name, columns in {"cases": ["label"], "votes": ["draft", "label"], "case_changes": ["before", "after"]}.items():
        table = reflected(name)
        for row in rows_of(name):
            if values := {column: converted(label) for column in columns if (label := row._mapping[column])}:
                connection.execute(table.update().filter_by(id=row.id).values(values))
    cases, votes, sources = reflected("cases"), reflected("votes"), reflected("case_sources")
    for case in rows_of("cases"):
        for source in {f"{view['sha256']} {view['frame']}" for view in case.views}:
            connection.execute(sources.insert().values(case_id=case.id, source=source, created_at=case.created_at))
    # Readers were always given the box. Boxes and sizes were not compared, and the test set took assisted answers.
    op.execute(votes.update().where(votes.c.kind.in_(["read", "adjudicated"])).values(saw_box=True))
    op.execute(cases.update().where(cases.c.frozen | (cases.c.revision > 1)).values(outdated=True))


def _take_cases_off_the_worklist() -> None:
    """A study that an imported case brought in, and that nobody has begun to read, is for labelling."""
    imported = {view["id"] for case in rows_of("cases") if case.read_id is None for view in case.views}
    images, studies = reflected("images"), reflected("studies")
    holders = op.get_bind().execute(images.select().with_only_columns(images.c.id, images.c.study_id)).all()
    with_others = {study_id for image_id, study_id in holders if image_id not in imported}
    for study_id in {study_id for _, study_id in holders} - with_others:
        op.execute(studies.update().filter_by(id=study_id, status="unread").values(purpose="labelling"))
