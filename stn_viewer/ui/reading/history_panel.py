"""What else bears on the advice: an earlier biopsy, the prior, and the reader's own decision."""

from PySide6.QtWidgets import QWidget

from engine.tirads import score
from stn_viewer.reading.follow_up import FollowUp, confirmed_size, follow_up
from stn_viewer.reading.read import BIOPSY_RESULTS
from stn_viewer.reporting.wording import OVERRIDES, comparison, place
from stn_viewer.studies.records import Prior
from stn_viewer.ui.kit.fields import Choice, Field
from stn_viewer.ui.kit.widgets import button, column, label, row, sentence
from stn_viewer.ui.reading.desk import Desk
from stn_viewer.ui.reading.growth_chart import GrowthChart
from stn_viewer.ui.viewer.comparison import Comparison

_BIOPSIES: dict[object, str] = {None: "None", **{result: sentence(result)[:-1] for result in BIOPSY_RESULTS}}
_ADVICE: dict[object, str] = {None: "As ACR advises", **dict(OVERRIDES.items())}


class HistoryPanel(QWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk, editor = desk, desk.editor
        self.biopsy = Choice(lambda result: editor.set("biopsy", biopsy=result))
        self.override = Choice(self._override)
        self.reason = Field("Why", lambda text: editor.set("reason", override_reason=text.strip()), desk.leaving)
        self.prior = Choice(lambda nodule_id: editor.set("prior", prior_nodule_id=nodule_id))
        self.compare = button("Side by side", self.show_comparison, tip="Ctrl+B")
        self.growth, self.due = label(wrap=True), label(role="heading", wrap=True)
        self.plot = GrowthChart()
        prior = row(self.prior, self.compare)
        prior.setStretchFactor(self.prior, 1)
        self.setLayout(
            column(
                *(label("Earlier biopsy", "heading"), self.biopsy),
                *(label("Prior", "section"), prior, self.growth, self.plot, self.due),
                *(label("Advice", "section"), self.override, self.reason),
                None,
            )
        )
        desk.changed.connect(self._refresh)
        desk.dragged.connect(self._refresh)
        self._refresh()

    def show_comparison(self) -> None:
        study = self._desk.study
        if study and (prior := study.priors.get(self._desk.read.prior_nodule_id or 0)):
            Comparison(self._desk, prior, self.window()).show()
        else:
            self._desk.problem.emit("Link this nodule to its prior first, on the History tab.")

    def showEvent(self, _event: object) -> None:
        self._refresh()

    def _override(self, advice: object) -> None:
        self._desk.editor.set(
            "advice", override=advice, override_reason=self._desk.read.override_reason if advice else ""
        )
        if advice:
            self.reason.start()

    def _refresh(self) -> None:
        desk, read, study = self._desk, self._desk.read, self._desk.study
        if not self.isVisible():
            return
        priors = study.priors if study else {}
        for widget in (self.biopsy, self.override, self.reason, self.prior):
            widget.setEnabled(desk.can_edit)
        self.biopsy.present(_BIOPSIES, read.biopsy)
        self.override.present(_ADVICE, read.override)
        self.reason.present(read.override_reason)
        self.reason.setVisible(read.override is not None)
        self.prior.present(
            {None: "Not linked", **{key: _name(each) for key, each in priors.items()}}, read.prior_nodule_id
        )
        course = follow_up(study, desk.opened.number, read) if study and desk.opened else FollowUp([])
        self.compare.setEnabled(bool(course.priors))
        unlinked = (
            "Choose this nodule as it was before." if priors else "No earlier study of this patient has been read here."
        )
        if desk.blind:
            unlinked = "Blind mode hides any prior that another reader signed."
        self.growth.setText(comparison(course) if course.priors else unlinked)
        self.due.setText(f"Next scan due {course.due}" if course.due else "")
        self.due.setVisible(course.due is not None)
        self._plot(course)

    def _plot(self, course: FollowUp) -> None:
        today = self._desk.study.summary.identity.study_date if self._desk.study else None
        sizes = [(each.study_date, confirmed_size(each.read)) for each in reversed(course.priors)]
        scans = (*sizes, (today, confirmed_size(self._desk.read)))
        self.plot.present([(day, size) for day, size in scans if day and size])


def _name(prior: Prior) -> str:
    size = confirmed_size(prior.read)
    facts = place(prior.read), score(prior.read.findings).level, f"{size.reported_mm} mm" if size else ""
    return f"{prior.study_date}, no. {prior.number}: {', '.join(filter(None, facts))}"
