"""The workspace's models, with their cards and history, and the steps that make and promote a new one."""

from PySide6.QtGui import QShowEvent, QTextDocument
from PySide6.QtWidgets import QCheckBox, QLineEdit, QSpinBox, QTextEdit, QWidget

from engine.evaluation.metrics import Estimate
from stn_viewer.labelling.models.comparison import Kappas, Outcome
from stn_viewer.labelling.sessions.jobs import Jobs
from stn_viewer.labelling.sessions.models import ModelSession, ShownModel
from stn_viewer.ui.kit.dialogs import Sheet, choose_folder
from stn_viewer.ui.kit.fields import Choice
from stn_viewer.ui.kit.widgets import button, column, label, row, set_role
from stn_viewer.ui.labelling.tables import Cell, TextTable
from stn_viewer.wording import counted

_RECIPES: dict[object, str] = {None: "Thorough: what suits the data", "quick": "Quick: for a first look"}


class _Card(QTextEdit):
    def loadResource(self, kind: int, name: object) -> None:
        """A card is somebody's text, and must open no file."""


class ModelPage(QWidget):
    def __init__(self, session: ModelSession, jobs: Jobs) -> None:
        super().__init__()
        self._session, self._line = session, 0
        self.list, self.table, self.card = TextTable(self._choose), TextTable(), _Card(readOnly=True)
        self.list.setSelectionBehavior(self.list.SelectionBehavior.SelectRows)
        self.list.setFixedHeight(5 * self.list.verticalHeader().defaultSectionSize() + 10)
        self.test_set, self.verdict, self.history = label(wrap=True), label(wrap=True), label(role="muted", wrap=True)
        self.recipe, self.afresh = Choice(bool), QCheckBox("Start afresh")
        self.afresh.setToolTip("Without this, training carries on from the model in use")
        self.recipe.present(_RECIPES, None)
        self.recipe.setFixedWidth(230)
        self.freeze, self.rank = (
            button("Freeze patients…", self._ask_to_freeze),
            button("Rank the queue", session.rank_queue),
        )
        self.roll_back, self.rename = button("Roll back", session.roll_back), button("Name…", self._ask_for_name)
        self.train = button("Train and compare", self._train, "primary")
        self.compare = button("Compare a folder…", lambda: choose_folder(self, "A model", session.compare))
        self.promote = button("Promote…", self._ask_to_promote)
        self.compare_again = button("Compare again", self._compare_again)
        left = column(
            *(label("The test set", "section"), self.test_set, row(self.freeze, None)),
            *(
                label("Update, on every label outside the test set", "section"),
                row(self.recipe, self.afresh, self.train, self.compare),
            ),
            *(label("Models", "section"), self.list),
            row(self.promote, self.compare_again, self.rename, None, self.rank, self.roll_back),
            *(self.history, self.verdict, self.table, None),
        )
        left.setStretchFactor(self.table, 100)
        self.setLayout(page := row(left, column(label("Its card", "section"), self.card), spacing=14, margin=10))
        page.setStretch(0, 1)
        page.setStretch(1, 1)
        session.changed.connect(self._list)
        jobs.changed.connect(self._enable)
        self._enable()

    @property
    def _chosen(self) -> ShownModel | None:
        return self._session.models[self._line] if self._session.models else None

    def showEvent(self, event: QShowEvent) -> None:
        self._session.refresh()

    def _train(self) -> None:
        preset = list(_RECIPES)[self.recipe.currentIndex()]
        self._session.train(str(preset) if preset else None, afresh=self.afresh.isChecked())

    def _compare_again(self) -> None:
        if self._chosen:
            self._session.compare(self._chosen.listed.folder)

    def _ask_to_freeze(self) -> None:
        percent = QSpinBox(minimum=1, maximum=50, value=20, suffix="% of all patients")

        def freeze() -> bool:
            self._session.freeze(percent.value())
            return True

        notice = label(
            "Patients are drawn at random, and nothing of theirs is ever trained on.\nThis cannot be undone."
        )
        Sheet(self, "Freeze a test set", notice, percent, action="Freeze", run=freeze).open()

    def _ask_for_name(self) -> None:
        if not (chosen := self._chosen):
            return
        (name := QLineEdit(chosen.listed.name)).selectAll()

        def rename() -> bool:
            self._session.rename(chosen.listed.identity, name.text())
            return True

        Sheet(self, "Name the model", name, action="Save", run=rename).open()

    def _ask_to_promote(self) -> None:
        if not (self._chosen and (comparison := self._chosen.listed.comparison)):
            return

        def promote() -> bool:
            self._session.promote(comparison)
            return True

        is_better = comparison.is_better
        summary = label(self._session.named(comparison.summary), "" if is_better else "danger", wrap=True)
        notice = label("Signed reads do not change, and you can roll back.", "muted")
        sheet = Sheet(
            self, "Promote", summary, notice, action="Promote" if is_better else "Promote anyway", run=promote
        )
        sheet.confirm.setAutoDefault(is_better)
        (sheet.confirm if is_better else sheet.cancel).setDefault(True)  # Enter alone never promotes a worse model
        sheet.setMinimumWidth(520)
        sheet.open()

    def _list(self) -> None:
        session = self._session
        rows = [
            [each.listed.name, each.listed.identity, f"{each.trained_on:,}", "In use" if each.listed.in_use else ""]
            for each in session.models
        ]
        self.list.fill(["Name", "Identity", "Nodules trained on", ""], rows)
        none = "There is none yet. Models are compared on it, so freeze one before you train."
        self.test_set.setText(
            f"{counted(session.frozen, 'nodule')}, which no training here can touch" if session.frozen else none
        )
        self._choose(0, 0)

    def _choose(self, line: int, _column: int) -> None:
        self._line = line
        self.list.selectRow(line)
        self._enable()
        if not (chosen := self._chosen):
            return
        self.card.document().setMarkdown(
            chosen.card,
            QTextDocument.MarkdownFeature.MarkdownDialectGitHub | QTextDocument.MarkdownFeature.MarkdownNoHTML,
        )
        self.history.setText(
            "\n".join(f"{at.astimezone():%Y-%m-%d %H:%M}  {what}" for at, what in chosen.listed.history)
        )
        comparison = chosen.listed.comparison
        self.verdict.setText(self._session.named(comparison.summary) if comparison else "")
        set_role(self.verdict, "danger" if comparison and comparison.outcome is Outcome.WORSE else "")
        self.table.setVisible(comparison is not None)
        if comparison:
            rows = [*map(_row, comparison.tasks.values()), ["", "", "", _gain(comparison.gain)]]
            columns = ["Nodules", "Old kappa (95% interval)", "New kappa", "Gain"]
            self.table.fill(columns, rows, [*(task.capitalize() for task in comparison.tasks), "Mean"])

    def _enable(self) -> None:
        session, in_use = self._session, self._session.in_use
        chosen = self._chosen.listed if self._chosen else None
        comparison, can_compare = chosen and chosen.comparison, session.may_train and session.frozen > 0
        self.rank.setEnabled(session.may_train)
        self.freeze.setEnabled(session.may_switch)
        self.train.setEnabled(can_compare)
        self.compare.setEnabled(can_compare)
        self.compare_again.setEnabled(bool(can_compare and chosen and not chosen.in_use))
        self.rename.setEnabled(bool(session.may_train and comparison))
        self.roll_back.setEnabled(bool(session.may_switch and in_use and in_use is not session.models[-1].listed))
        self.promote.setEnabled(
            bool(session.may_switch and in_use and comparison and comparison.old == in_use.identity)
        )


def _gain(gain: Estimate | None) -> Cell:
    if gain is None:
        return "–"
    return str(gain), "caliper" if gain.interval[0] > 0 else "danger" if gain.interval[1] < 0 else "text"


def _row(kappas: Kappas) -> list[Cell]:
    return [f"{kappas.cases:,}", str(kappas.old or "–"), str(kappas.new or "–"), _gain(kappas.gain)]
