"""Another study of the same patient, shown beside the open one."""

from dataclasses import dataclass

from engine.imaging.geometry import Plane
from stn_viewer.reading.finding import Finding
from stn_viewer.reading.measurement import Calibration, Source
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.reading.study import Visit
from stn_viewer.studies.records import ImageEntry, StudySummary


@dataclass
class PriorStudy:
    session: ReadingSession
    summary: StudySummary
    images: dict[int, ImageEntry]
    lesion: str  # the one that is being compared

    @property
    def title(self) -> str:
        day, today = self.summary.identity.study_date, self.session.study and self.session.study.day
        if not day:
            return "Undated study"
        return f"Later, {day}" if today and day > today else f"Prior, {day}"

    @property
    def findings(self) -> list[Finding]:
        """Those that this reader may see."""
        return [visit.finding for visit in self._visits() if not self.session.hides(visit.signer)]

    @property
    def finding(self) -> Finding | None:
        return next((each for each in self.findings if each.lesion == self.lesion), None)

    @property
    def calibrations(self) -> tuple[Calibration, ...]:
        return next((visit.calibrations for visit in self._visits()), ())

    def view_of_lesion(self, plane: Plane) -> Source | None:
        """In that plane if it was drawn there, and otherwise in the other."""
        views = self.finding.views if self.finding else {}
        view = views.get(plane) or views.get(plane.other)
        return view.source if view and view.image_id in self.images else None

    def _visits(self) -> list[Visit]:
        visits = self.session.study.visits if self.session.study else ()
        return [visit for visit in visits if visit.study_id == self.summary.study_id]
