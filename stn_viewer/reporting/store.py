"""The site's report settings, and the signed versions that are in force."""

from sqlalchemy import func, select

from engine.errors import located
from stn_viewer.reporting.settings import ReportSettings, checked_settings
from stn_viewer.studies.records import Purpose
from stn_viewer.workspace.tables.base import EventRow
from stn_viewer.workspace.tables.reading import ReadRow, ReportRow
from stn_viewer.workspace.tables.studies import StudyRow
from stn_viewer.workspace.users import Permission
from stn_viewer.workspace.workspace import Workspace

# The settings are the latest such entry in the audit log, so a team shares them and every earlier one is on record.
_SETTINGS_CHANGED = "changed the report settings"


def load_settings(workspace: Workspace) -> ReportSettings:
    query = select(EventRow.details).filter_by(action=_SETTINGS_CHANGED, study_id=None).order_by(EventRow.id.desc())
    with workspace.transaction() as session:
        values = session.scalar(query.limit(1))
    with located("the report settings"):
        return checked_settings(values or {})


def save_settings(workspace: Workspace, settings: ReportSettings) -> None:
    workspace.user.require(Permission.ADMINISTER)
    workspace.log(_SETTINGS_CHANGED, **settings.model_dump(mode="json"))


def reports_in_force(workspace: Workspace) -> list[tuple[int, int]]:
    """The id of each read's latest version, with that of its study. Removed studies are left out."""
    query = (
        select(func.max(ReportRow.id), ReadRow.study_id)
        .select_from(ReportRow)
        .join(ReadRow)
        .join(StudyRow)
        .where(StudyRow.purpose != Purpose.REMOVED.value)
        .group_by(ReadRow.id, ReadRow.study_id)
    )
    with workspace.transaction() as session:
        return sorted((report_id, study_id) for report_id, study_id in session.execute(query))
