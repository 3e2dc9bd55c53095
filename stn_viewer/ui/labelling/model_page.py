"""Freezing a test set, training on the labels, and promoting or rolling back."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSpinBox, QWidget

from engine.evaluation.metrics import Estimate
from engine.model_folder.manifest import read_manifest
from stn_viewer.labelling.models.comparison import Kappas, ModelComparison, Outcome
from stn_viewer.ui.kit.dialogs import Sheet, choose_folder
from stn_viewer.ui.kit.fields import Choice
from stn_viewer.ui.kit.widgets import button, column, label, row, set_role
from stn_viewer.ui.labelling.annotator import Annotator
from stn_viewer.ui.labelling.jobs import Jobs
from stn_viewer.ui.labelling.tables import Cell, TextTable
from stn_viewer.ui.model.client import ModelClient
from stn_viewer.wording import counted

_RECIPES: dict[object, str] = {None: "Thorough: what suits the data", "quick": "Quick: for a first look"}


@dataclass(frozen=True)
class _State:
    identity: str
    trained_on: int
    can_roll_back: bool
    frozen: int
    comparison: ModelComparison | None


class ModelPage(QWidget):
    ranked = Signal()

    def __init__(self, annotator: Annotator, jobs: Jobs, model: ModelClient) -> None:
        super().__init__()
        self._annotator, self._jobs, self._model = annotator, jobs, model
        self.state: _State | None = None
        self._preset: object = None
        self.in_use, self.test_set, self.verdict = label(), label(), label(wrap=True)
        self.recipe = Choice(lambda preset: setattr(self, "_preset", preset))
        self.recipe.present(_RECIPES, None)
        self.recipe.setFixedWidth(240)
        self.freeze = button("Freeze patients…", self._ask_to_freeze)
        self.rank = button("Rank the queue with it", self.rank_queue)
        self.roll_back = button("Roll back", lambda: self._switch(annotator.workspace.models.roll_back))
        self.train = button("Train and compare", self.update_model, "primary")
        self.compare = button("Compare a model folder…", lambda: choose_folder(self, "A model", self.compare_folder))
        self.promote = button("Promote the new model…", self._ask_to_promote)
        self.table = TextTable()
        self.table.setFixedHeight(8 * self.table.verticalHeader().defaultSectionSize() + 10)
        how = "It trains in the background, on every label outside the test set. Nothing is promoted by itself."
        (page := QWidget()).setMaximumWidth(900)
        page.setLayout(
            column(
                *(label("The model in use", "section"), self.in_use, row(self.rank, self.roll_back, None)),
                *(label("The test set", "section"), self.test_set, row(self.freeze, None)),
                *(label("Update", "section"), label(how, "muted"), row(self.recipe, self.train, self.compare, None)),
                *(label("The latest comparison", "section"), self.verdict, self.table, row(self.promote, None)),
                None,
                spacing=8,
            )
        )
        self.setLayout(centred := row(None, page, None, margin=10))
        centred.setStretchFactor(page, 100)
        jobs.changed.connect(self._present)
        self._present()

    def showEvent(self, _event: object) -> None:
        self.refresh()

    def refresh(self) -> None:
        workspace = self._annotator.workspace

        def load() -> _State:
            manifest, identity = read_manifest(workspace.models.in_use())
            promoted, frozen = workspace.models.was_promoted(), workspace.label_set.frozen_count()
            return _State(identity, manifest.data.nodules, promoted, frozen, workspace.models.latest())

        def show(state: _State) -> None:
            self.state = state
            self._present()

        self._annotator.fetch(load, show)

    def rank_queue(self) -> None:
        def say(counts: dict[str, int]) -> None:
            unranked = f"; {counts['unranked']:,} it declined, or had trained on" if counts["unranked"] else ""
            self._annotator.busy.emit(
                f"The model ranked {counted(counts['out_of_fold'] + counts['predicted'], 'case')}{unranked}"
            )
            self.ranked.emit()

        self._jobs.run("Ranking the queue…", ["rank", *self._encoder_option], say)

    def update_model(self) -> None:
        preset = [f"--preset={self._preset}"] if self._preset else []
        self._jobs.run("Updating the model…", ["update-model", *preset, *self._encoder_option], self._compared)

    def compare_folder(self, folder: Path) -> None:
        self._jobs.run("Comparing…", ["compare", str(folder.absolute()), *self._encoder_option], self._compared)

    @property
    def _encoder_option(self) -> list[str]:
        return [f"--encoder-weights={self._model.encoder}"] if self._model.encoder else []

    def _compared(self, result: dict[str, Any]) -> None:
        self._annotator.busy.emit(f"The new model is {result['outcome']}. The Model tab has the comparison.")
        self.refresh()

    def _ask_to_freeze(self) -> None:
        percent = QSpinBox(minimum=1, maximum=50, value=20, suffix="% of all patients")

        def frozen(_counts: object) -> None:
            self.refresh()
            self._annotator.reload()

        def freeze() -> bool:
            self._jobs.run("Freezing…", ["freeze", f"--percent={percent.value()}"], frozen)
            return True

        notice = label(
            "Patients are drawn at random, and nothing of theirs is ever trained on.\nThis cannot be undone."
        )
        Sheet(self, "Freeze a test set", notice, percent, action="Freeze", run=freeze).open()

    def _ask_to_promote(self) -> None:
        if not (self.state and (comparison := self.state.comparison)):
            return
        models, is_better = self._annotator.workspace.models, comparison.outcome is Outcome.BETTER

        def promote() -> bool:
            self._switch(lambda: models.promote(comparison, anyway=not is_better))
            return True

        summary = label(comparison.summary, "" if is_better else "danger", wrap=True)
        notice = label("Signed reads do not change, and you can roll back.", "muted")
        sheet = Sheet(
            self, "Promote", summary, notice, action="Promote" if is_better else "Promote anyway", run=promote
        )
        sheet.confirm.setAutoDefault(is_better)
        (sheet.confirm if is_better else sheet.cancel).setDefault(True)  # Enter alone never promotes a worse model
        sheet.setMinimumWidth(520)
        sheet.open()

    def _switch(self, change: Callable[[], None]) -> None:
        def changed() -> Path:
            change()
            return self._annotator.workspace.models.in_use()

        def use(folder: Path) -> None:
            self._model.use(folder)
            self.refresh()
            self.rank_queue()

        self._annotator.fetch(changed, use)

    def _present(self) -> None:
        state, idle = self.state, not self._jobs.is_running
        comparison = state.comparison if state else None
        for each in (self.freeze, self.rank):
            each.setEnabled(idle)
        for each in (self.train, self.compare):
            each.setEnabled(bool(idle and state and state.frozen))
        self.roll_back.setEnabled(bool(idle and state and state.can_roll_back))
        self.promote.setEnabled(bool(idle and state and comparison and comparison.old == state.identity))
        self.table.setVisible(comparison is not None)
        if not state:
            return
        starter = "" if state.can_roll_back else ", the starter"
        self.in_use.setText(f"{state.identity}{starter}, trained on {state.trained_on:,} nodules")
        none = "There is none yet. Models are compared on it, so freeze one before you train."
        self.test_set.setText(
            f"{counted(state.frozen, 'nodule')}, which no training here can touch" if state.frozen else none
        )
        self.verdict.setText(comparison.summary if comparison else "There is none yet.")
        set_role(self.verdict, "danger" if comparison and comparison.outcome is Outcome.WORSE else "")
        if comparison:
            rows = [*map(_row, comparison.tasks.values()), ["", "", "", _gain(comparison.gain)]]
            columns = ["Nodules", "Old kappa (95% interval)", "New kappa", "Gain"]
            self.table.fill(columns, rows, [*(task.capitalize() for task in comparison.tasks), "Mean"])


def _gain(gain: Estimate | None) -> Cell:
    if gain is None:
        return "–"
    return str(gain), "caliper" if gain.interval[0] > 0 else "danger" if gain.interval[1] < 0 else "text"


def _row(kappas: Kappas) -> list[Cell]:
    return [f"{kappas.cases:,}", str(kappas.old or "–"), str(kappas.new or "–"), _gain(kappas.gain)]
