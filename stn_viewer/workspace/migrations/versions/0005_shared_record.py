"""One read of a study that a team shares, lesions that last across visits, roles, and versions of a report."""

from stn_viewer.workspace.migrations.record import labelling, reading, studies

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    studies.upgrade()
    reading.upgrade()
    labelling.upgrade()
