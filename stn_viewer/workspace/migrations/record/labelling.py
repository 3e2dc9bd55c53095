"""The labelling set."""

from alembic import op

from stn_viewer.workspace.migrations.steps import create_table, link, reflected, rows_of


def upgrade() -> None:
    create_table("adoptions", link("report_id", "reports"), unique=["report_id"])
    _take_cases_off_the_worklist()


def _take_cases_off_the_worklist() -> None:
    """A study that an imported case brought in, and that nobody has begun to read, is for labelling."""
    imported = {view["id"] for case in rows_of("cases") if case.read_id is None for view in case.views}
    images, studies = reflected("images"), reflected("studies")
    holders = op.get_bind().execute(images.select().with_only_columns(images.c.id, images.c.study_id)).all()
    with_others = {study_id for image_id, study_id in holders if image_id not in imported}
    for study_id in {study_id for _, study_id in holders} - with_others:
        op.execute(studies.update().filter_by(id=study_id, status="unread").values(purpose="labelling"))
