"""A prepared study: what its images add up to, and the model's suggestions for the nodules that they show."""

from collections.abc import Mapping

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.assembly.records import Assembly
from engine.imaging.geometry import Box, Plane
from engine.inference.suggestion import Suggestion
from engine.records import Record
from stn_viewer.studies.records import SIGNED, Purpose, Status
from stn_viewer.workspace.tables.studies import PreparationRow, StudyRow


class Prepared(Record):
    assembly: Assembly  # its image keys are image ids, as text
    suggestions: tuple[Suggestion | None, ...] = ()  # one for each of its nodules, made from exactly its views
    unread: tuple[int, ...] = ()  # images that could not be read

    def suggestion_for(self, views: Mapping[Plane, tuple[int, int, Box | None]]) -> Suggestion | None:
        """The one that was made from exactly these views: each plane's image id, frame and box."""
        for nodule, suggestion in zip(self.assembly.nodules, self.suggestions, strict=False):
            if {view.plane: (int(view.image), view.frame, view.box) for view in nodule.views} == views:
                return suggestion
        return None


def load_prepared(session: Session, study_id: int) -> Prepared | None:
    """None until it has been prepared, and again from when its images change."""
    current = select(PreparationRow.body).join(StudyRow).where(StudyRow.id == study_id, StudyRow.unprepared == 0)
    try:
        return Prepared.model_validate_json(session.scalar(current) or "")
    except ValueError:  # there is none, or it is another release's
        return None


def unprepared_studies(session: Session, *, receiving: bool = True) -> list[tuple[int, int]]:
    """Each one's id and count of changes, the latest first. Priors and signed studies are left alone."""
    passed = SIGNED if receiving else (*SIGNED, Status.RECEIVING)
    query = select(StudyRow.id, StudyRow.unprepared).where(StudyRow.unprepared > 0, ~StudyRow.is_prior)
    query = query.where(StudyRow.status.not_in(passed), StudyRow.purpose.not_in((Purpose.LABELLING, Purpose.REMOVED)))
    return sorted(((study_id, changes) for study_id, changes in session.execute(query)), reverse=True)


def keep_prepared(session: Session, study_id: int, changes: int, prepared: Prepared) -> bool:
    """`changes` is the study's count from before its images were listed. If more have come, nothing is kept."""
    study = session.get_one(StudyRow, study_id)
    if study.unprepared != changes:
        return False
    row = session.scalar(select(PreparationRow).filter_by(study_id=study_id)) or PreparationRow(study_id=study_id)
    row.body, study.unprepared = prepared.model_dump_json(), 0
    session.add(row)
    return True
