"""The queue: one case at a time, with a key for everything."""

from functools import partial

from PySide6.QtWidgets import QFrame, QProgressBar, QStackedWidget, QWidget

from engine.tirads import Feature, Findings
from stn_viewer.labelling.case import Lane
from stn_viewer.labelling.labels import Kind, Stage, Verdict
from stn_viewer.ui.kit.answer_keys import LOCATION_KEYS
from stn_viewer.ui.kit.fields import Choice, Field
from stn_viewer.ui.kit.widgets import Chip, ElidedLabel, button, column, label, row, scrolling
from stn_viewer.ui.labelling.annotator import Annotator
from stn_viewer.ui.labelling.case_images import CaseImages
from stn_viewer.ui.labelling.case_votes import CaseVotes
from stn_viewer.ui.labelling.jobs import Jobs
from stn_viewer.ui.reading.feature_panel import FeatureRow

_RIGHT_WIDTH = 434


class QueuePage(QWidget):
    def __init__(self, annotator: Annotator, jobs: Jobs, offer_import: QWidget) -> None:
        super().__init__()
        self._annotator, self._jobs = annotator, jobs
        self.lane = Choice(lambda lane: annotator.start(Lane(str(lane)), afresh=True) if lane else None)
        self.lane.setFixedWidth(190)
        self.name, self.progress_text, self.progress = ElidedLabel("patient"), label(role="muted"), QProgressBar()
        self.progress.setTextVisible(False)
        self.progress.setFixedWidth(120)
        self.synthetic, self.frozen = label("SYNTHETIC", "badge"), label("TEST SET", "badge signed")
        self.images, self.votes = CaseImages(annotator), CaseVotes(annotator)
        self.features = {feature: FeatureRow(annotator, feature) for feature in Feature}
        self.locations = {place: Chip(place.capitalize(), key) for place, key in LOCATION_KEYS.items()}
        for place, chip in self.locations.items():
            chip.clicked.connect(lambda _=False, place=place: annotator.set_location(place))
        self.size_field = Field("Size [M]", annotator.type_size, annotator.leaving)
        self.size_field.setFixedWidth(110)
        self.confirm = button("Confirm [Enter]", partial(annotator.decide, Verdict.CONFIRMED), "primary")
        self.correct = button("Correct as suggested [P]", annotator.correct_as_suggested, "accept")
        self.flag = button("Flag [I]", partial(annotator.decide, Verdict.FLAGGED), tip="Send it to adjudication")
        self.message, self._offer_import = label(role="patient"), offer_import
        self.bring_back = button("Bring back skipped cases", annotator.bring_back_skipped)
        self.start_now = button("Start without waiting", annotator.start)
        self._lay_out()
        annotator.changed.connect(self._refresh)
        annotator.counted.connect(self._refresh_progress)
        jobs.changed.connect(self._refresh_progress)
        self._refresh()

    def _lay_out(self) -> None:
        annotator = self._annotator
        self._empty, self._case, self._answers, self.stage = QFrame(), QWidget(), QWidget(), QStackedWidget()
        self._empty.setProperty("role", "pane")
        lines = (row(None, each, None) for each in (self.message, self._offer_import, self.bring_back, self.start_now))
        self._empty.setLayout(column(None, *lines, None, spacing=10))
        self._case.setLayout(case := column(self.images, self.votes, spacing=4))
        case.setStretchFactor(self.images, 1)
        self.stage.addWidget(self._empty)
        self.stage.addWidget(self._case)
        header = row(
            self.lane, self.name, self.synthetic, self.frozen, None, self.progress_text, self.progress, spacing=10
        )
        answers = scrolling(*self.features.values(), row(*self.locations.values(), self.size_field, spacing=3), None)
        others = row(
            button("Back", annotator.back, tip="Backspace"),
            button("Skip [N]", annotator.skip),
            self.flag,
            button("Unusable [Del]", partial(annotator.decide, Verdict.UNUSABLE)),
            margin=6,
        )
        self._answers.setLayout(column(answers, others, row(self.correct, self.confirm, margin=6), spacing=0))
        self._answers.setFixedWidth(_RIGHT_WIDTH)
        self.setLayout(row(column(header, self.stage, spacing=4, margin=4), self._answers, spacing=0))

    def _refresh(self) -> None:
        loaded = self._annotator.current
        opened = loaded.opened if loaded else None
        self.stage.setCurrentWidget(self._case if opened else self._empty)
        self._answers.setEnabled(opened is not None)
        self.name.setText(opened.case.name if opened else "")
        self.synthetic.setVisible(bool(loaded and any(picture.scan.synthetic for picture, _ in loaded.images)))
        self.frozen.setVisible(bool(opened and opened.case.frozen))
        for feature, feature_row in self.features.items():
            suggested = opened.opinion.features[feature] if opened and opened.opinion else None
            feature_row.present(opened.draft.findings if opened else Findings(), suggested)
        for place, chip in self.locations.items():
            chip.present(bool(opened and opened.draft.location is place))
        self.size_field.present(f"{opened.draft.size} mm" if opened and opened.draft.size else "")
        self.correct.setEnabled(bool(self._annotator.disputes))
        self.confirm.setText("Settle [Enter]" if opened and opened.kind is Kind.RULING else "Confirm [Enter]")
        self._refresh_progress()

    def _refresh_progress(self) -> None:
        annotator, counts = self._annotator, self._annotator.counts
        lanes: dict[object, str] = {
            lane: f"{lane} ({counts.get(lane.stage, 0):,})"
            for lane in Lane
            if not (lane is Lane.SETTLE and annotator.workspace.blind)
        }
        picked: dict[object, str] = {None: "From the dashboard"} if annotator.picked else {}
        self.lane.present(picked | lanes, None if picked else annotator.lane)
        total = sum(counts.values()) - counts.get(Stage.NO_IMAGE, 0)
        done = total - counts.get(Stage.WAITING, 0)
        text = f"{done:,} of {total:,} reviewed, {annotator.decided:,} by you in this sitting"
        if annotator.picked and annotator.current:
            done, total = annotator.picked.index(annotator.current.case_id) + 1, len(annotator.picked)
            text = f"Case {done:,} of {total:,}"
        self.progress_text.setText(text if total else "")
        self.progress.setRange(0, max(total, 1))
        self.progress.setValue(done)
        self.progress.setVisible(total > 0)

        left, idle = counts.get(annotator.lane.stage, 0), bool(counts) and not annotator.is_loading
        ended = "The rest are skipped, or are for other readers" if left else "Nothing is waiting here"
        self.start_now.setVisible(idle and left > 0 and self._jobs.is_running)
        idle &= not (self._jobs.is_running and (left or not total))
        busy = "Preparing the queue…" if self._jobs.is_running else "Loading…"
        self.message.setText((ended if total else "There are no labels to review yet") if idle else busy)
        self._offer_import.setVisible(idle and not total)
        self.bring_back.setVisible(idle and left > 0)
