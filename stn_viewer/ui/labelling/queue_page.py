"""The queue: one case at a time, with a key for everything."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFrame, QLineEdit, QProgressBar, QPushButton, QStackedWidget, QWidget

from engine.tirads import Feature
from stn_viewer.labelling.case import Lane
from stn_viewer.labelling.labels import Kind, Label, Stage, Verdict
from stn_viewer.labelling.sessions.editor import LabelEditor
from stn_viewer.labelling.sessions.jobs import Jobs
from stn_viewer.ui.kit.answer_keys import LOCATION_KEYS
from stn_viewer.ui.kit.dialogs import Sheet
from stn_viewer.ui.kit.feature_row import FeatureRow
from stn_viewer.ui.kit.fields import Choice, Field
from stn_viewer.ui.kit.widgets import Chip, ElidedLabel, button, column, label, row, scrolling
from stn_viewer.ui.labelling.case_images import TOOL_KEYS, CaseImages
from stn_viewer.ui.labelling.case_votes import CaseVotes

_RIGHT_WIDTH = 434


class QueuePage(QWidget):
    def __init__(self, editor: LabelEditor, jobs: Jobs, run: Callable[[str], object]) -> None:
        """`run` runs one of the window's commands."""
        super().__init__()
        self._editor, self._annotator, self._jobs, self._run = editor, editor.annotator, jobs, run
        annotator = editor.annotator
        self.lane = Choice(lambda lane: annotator.start(Lane(str(lane)), afresh=True) if lane else None)
        self.lane.setFixedWidth(210)
        self.name, self.progress_text, self.progress = ElidedLabel("patient"), label(role="muted"), QProgressBar()
        self.progress.setTextVisible(False)
        self.progress.setFixedWidth(90)
        self.synthetic, self.frozen = label("SYNTHETIC", "badge"), label("TEST SET", "badge signed")
        self.model_labelled = label("MODEL-LABELLED", "badge")
        self.images, self.votes = CaseImages(editor), CaseVotes(editor)
        self.tools = {
            tool: self._button(f"{tool} [{key}]", f"tool.{tool.name.lower()}", "tool")
            for tool, key in TOOL_KEYS.items()
        }
        self.features = {feature: FeatureRow(editor, feature) for feature in Feature}
        self.locations = {place: Chip(place.capitalize(), key) for place, key in LOCATION_KEYS.items()}
        for place, chip in self.locations.items():
            chip.clicked.connect(lambda _=False, place=place: editor.set_location(place))
        self.size_field = Field("Size [M]", self._type_size, annotator.leaving)
        self.size_field.setFixedWidth(110)
        self.confirm = self._button("Confirm [Enter]", "go_on", "primary")
        self.correct = self._button("Correct as suggested [P]", "correct", "accept")
        self.accept_all = self._button("Accept all [Ctrl+A]", "accept.all", "accept")
        self.message = label(role="patient")
        self.bring_back = button("Bring back skipped cases", annotator.bring_back_skipped)
        self.start_now = button("Start without waiting", annotator.fill_if_empty)
        self._imports = QWidget()
        self._drafted: tuple[object, Label] = None, Label()
        self._lay_out()
        editor.assistant.changed.connect(self._refresh)
        annotator.counted.connect(self._refresh_progress)
        jobs.changed.connect(self._refresh_progress)
        self.images.tool_changed.connect(self._show_tool)
        self._refresh()
        self._show_tool()

    def start_size(self) -> None:
        self._scroller.ensureWidgetVisible(self.size_field)
        self.size_field.start()

    def ask_to_flag(self) -> None:
        if not self._annotator.finish_typing():
            return
        reason, flagged = QLineEdit(placeholderText="What should be looked at?"), self._annotator.current

        def flag() -> bool:
            if (current := self._annotator.current) and flagged and current.case_id == flagged.case_id:
                self._annotator.decide(Verdict.FLAGGED, reason.text().strip())
            return True

        sheet = Sheet(self, "Flag for adjudication", reason, action="Flag", run=flag)
        sheet.setMinimumWidth(460)
        sheet.open()

    def _type_size(self, text: str) -> bool:
        """A size that is refused gets the keyboard back, so that what is typed next corrects it."""
        if not (saved := self._editor.type_size(text)):
            QTimer.singleShot(0, self, lambda: self.size_field.setFocus() if self.isVisible() else None)
        return saved

    def _button(self, text: str, command: str, role: str = "", tip: str = "") -> QPushButton:
        return button(text, partial(self._run, command), role, tip)

    def _lay_out(self) -> None:
        self._empty, self._case, self._answers, self.stage = QFrame(), QWidget(), QWidget(), QStackedWidget()
        self._empty.setProperty("role", "pane")
        folder = self._button("Import a folder of images…", "import.folder", "primary")
        self._imports.setLayout(row(folder, self._button("Import a table…", "import.file")))
        lines = (row(None, each, None) for each in (self.message, self._imports, self.bring_back, self.start_now))
        self._empty.setLayout(column(None, *lines, None, spacing=10))
        for tool in self.tools.values():
            tool.setCheckable(True)
        nodules = (
            self._button("No nodule [/]", "no_nodule", "tool"),
            self._button("Box only [Ctrl+B]", "hand_over", "tool", "Leave it for another to describe"),
            self._button(
                "Another nodule [Ctrl+N]", "add_nodule", "tool", "Confirm this one, and add another on its image"
            ),
        )
        self._case.setLayout(
            case := column(row(*self.tools.values(), None, *nodules, spacing=3), self.images, self.votes, spacing=4)
        )
        case.setStretchFactor(self.images, 1)
        self.stage.addWidget(self._empty)
        self.stage.addWidget(self._case)
        badges = self.synthetic, self.model_labelled, self.frozen
        header = row(self.lane, self.name, *badges, None, self.progress_text, self.progress, spacing=10)
        self._place = row(*self.locations.values(), self.size_field, spacing=3)
        self._scroller = scrolling(*self.features.values(), self._place, None)
        others = row(
            self._button("Back", "back", tip="Backspace"),
            self._button("Skip [N]", "skip"),
            self._button("Flag [I]", "flag", tip="Send it to adjudication"),
            self._button("Unusable [Del]", "discard"),
            margin=4,
        )
        finishing = row(self.accept_all, self.correct, self.confirm, margin=4)
        self._answers.setLayout(column(self._scroller, others, finishing, spacing=0))
        self._answers.setFixedWidth(_RIGHT_WIDTH)
        self.setLayout(row(column(header, self.stage, spacing=4, margin=4), self._answers, spacing=0))

    def _show_tool(self) -> None:
        for tool, widget in self.tools.items():
            widget.setChecked(tool is self.images.tool)

    def _refresh(self) -> None:
        loaded, draft, assistant = self._annotator.current, self._editor.draft, self._editor.assistant
        opened = loaded.opened if loaded else None
        self.stage.setCurrentWidget(self._case if opened else self._empty)
        self._answers.setEnabled(opened is not None)
        self.name.setText(opened.case.name if opened else "")
        self.synthetic.setVisible(bool(loaded and any(picture.scan.synthetic for picture, _ in loaded.images)))
        self.frozen.setVisible(bool(opened and opened.case.frozen))
        self.model_labelled.setVisible(bool(opened and opened.sight.others and opened.case.model_labelled))
        for feature, feature_row in self.features.items():
            feature_row.present(draft.findings, assistant.opinion.features[feature] if assistant.opinion else None)
        for place, chip in self.locations.items():
            chip.present(draft.location is place)
        self.size_field.present(f"{draft.size} mm" if draft.size else "")
        self.correct.setVisible(bool(assistant.disputes))
        self.accept_all.setVisible(not assistant.disputes)
        self.accept_all.setEnabled(assistant.opinion is not None)
        action = "Settle" if opened and opened.kind is Kind.RULING else "Confirm"
        self.confirm.setText(f"{'Take the box' if self._editor.has_proposal else action} [Enter]")
        self._bring_change_into_sight(loaded, draft)
        self._refresh_progress()

    def _bring_change_into_sight(self, loaded: object, draft: Label) -> None:
        (before, old), self._drafted = self._drafted, (loaded, draft)
        if loaded is before:
            for feature in reversed(Feature):
                if draft.findings[feature] != old.findings[feature]:
                    self._scroller.ensureWidgetVisible(self.features[feature], 0, 0)
            if (draft.location, draft.size) != (old.location, old.size):
                self._scroller.ensureWidgetVisible(self.size_field, 0, 0)

    def _refresh_progress(self) -> None:
        annotator, counts = self._annotator, self._annotator.counts
        lanes: dict[object, str] = {lane: f"{lane} ({counts.get(lane.stage, 0):,})" for lane in annotator.lanes}
        picked: dict[object, str] = {None: "Chosen cases"} if annotator.picked else {}
        self.lane.present(picked | lanes, None if picked else annotator.lane)
        total = sum(counts.values()) - counts.get(Stage.NO_IMAGE, 0)
        done = total - counts.get(Stage.WAITING, 0) - counts.get(Stage.UNLABELLED, 0)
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
        self.start_now.setVisible(idle and self._jobs.is_running)
        idle &= not self._jobs.is_running
        busy = "Preparing the queue…" if self._jobs.is_running else "Loading…"
        self.message.setText((ended if total else "There are no images to label yet") if idle else busy)
        self._imports.setVisible(idle and not total)
        self.bring_back.setVisible(idle and left > 0)
