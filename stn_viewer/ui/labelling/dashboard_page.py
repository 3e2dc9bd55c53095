"""Agreement, outcomes, class counts and correction rates. Every count opens its cases."""

from collections.abc import Callable
from itertools import zip_longest

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QGridLayout, QStackedWidget, QTabWidget, QWidget

from engine.tirads import DESCRIPTORS, Feature
from stn_viewer.labelling.figures.dashboard import Confusion, Dashboard, Rate
from stn_viewer.labelling.labels import Stage
from stn_viewer.labelling.sessions.annotator import Annotator
from stn_viewer.labelling.sessions.figures import FigureSession
from stn_viewer.ui.kit.answer_keys import FEATURE_TITLES, answer_name
from stn_viewer.ui.kit.dialogs import choose_folder
from stn_viewer.ui.kit.widgets import ElidedLabel, button, column, label, row, scrolling, sentence
from stn_viewer.ui.labelling.tables import Cell, TextTable


class DashboardPage(QStackedWidget):
    def __init__(self, annotator: Annotator, session: FigureSession, open_cases: Callable[[list[int]], None]) -> None:
        super().__init__()
        self.session, self._annotator, self._open_cases = session, annotator, open_cases
        self.found: Dashboard | None = None
        self.paper_tables: dict[str, TextTable] = {}
        self._confusion = Confusion({}, [])
        self._chosen = 0, 0
        self.kappas, self.matrix = TextTable(self._choose), TextTable(self._open_cell)
        self.classes, self.stages = TextTable(self._open_class), TextTable(self._open_stage)
        self.stages.setFixedHeight(2 * self.stages.verticalHeader().defaultSectionSize() + 10)
        self.matrix_title, self.rates, self.note = ElidedLabel("section"), label(wrap=True), label(role="patient")
        self._waiting, self._tables = QWidget(), QWidget()
        self._waiting.setLayout(row(None, self.note, None))
        grid = QGridLayout(self._tables)
        grid.setSpacing(12)
        grid.addLayout(
            column(label("Independent reads: Cohen's kappa, and nodules in common", "section"), self.kappas), 0, 0
        )
        grid.addLayout(column(self.matrix_title, self.matrix), 0, 1)
        grid.addLayout(column(label("Classes in the current labels", "section"), self.classes), 1, 0)
        progress = label("Progress", "section"), self.stages, label("Corrections", "section"), self.rates
        grid.addLayout(column(*progress, None, label("Click a count to open its cases.", "small")), 1, 1)
        for place, share in enumerate((11, 9)):
            grid.setColumnStretch(place, share)
            grid.setRowStretch(place, 1)
        self.parts, self._paper = QTabWidget(documentMode=True), scrolling()
        self.parts.addTab(self._tables, "Pairs and progress")
        self.parts.addTab(self._paper, "Figures for a paper")
        save = button("Save the report…", lambda: choose_folder(self, "Where to put the report", session.save_report))
        self.parts.setCornerWidget(save)
        self.addWidget(self._waiting)
        self.addWidget(self.parts)
        session.changed.connect(self._show)
        for signal in (annotator.cases_changed, annotator.station.blind_changed):
            signal.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _refresh(self) -> None:
        if self.isVisible():
            self.session.refresh()

    def _show(self) -> None:
        self.found = found = self.session.figures.dashboard if self.session.figures else None
        self.note.setText(sentence(self._annotator.why_answers_hidden) or "Counting…")
        self.setCurrentWidget(self.parts if found else self._waiting)
        if found:
            self._show_pairs(found)
            self._show_paper()

    def _show_paper(self) -> None:
        page, self.paper_tables = column(margin=10), {}
        for table in self.session.tables:
            self.paper_tables[table.title] = widget = TextTable(stretched=False)
            widget.horizontalHeader().setStretchLastSection(False)
            widget.fill(table.header, table.rows)
            widget.setFixedHeight((len(table.rows) + 2) * widget.verticalHeader().defaultSectionSize())
            page.addLayout(column(label(table.title, "section"), label(table.note, "muted", wrap=True), widget))
        needs = "These figures need two independent reads of a nodule, or a read and an outcome."
        page.addWidget(label("Intervals are 95%, from resampling patients." if self.paper_tables else needs, "muted"))
        page.addStretch()
        (holder := QWidget()).setLayout(page)
        self._paper.setWidget(holder)

    def _show_pairs(self, found: Dashboard) -> None:
        titles = list(FEATURE_TITLES.values())
        kappas = [[_kappa(each) for each in features.values()] for features in found.pairs.values()]
        self.kappas.fill(
            [feature.capitalize() for feature in Feature],
            kappas,
            [f"{first} / {second}" for first, second in found.pairs],
        )
        counts = [
            [f"{len(found.classes[feature][value]):,} {answer_name(value).lower()}" for value in self._values(feature)]
            for feature in Feature
        ]
        self.classes.fill(titles, list(zip_longest(*counts, fillvalue="")))
        self.stages.fill([stage.capitalize() for stage in Stage], [[f"{len(found.stages[each]):,}" for each in Stage]])
        self.rates.setText("\n".join(_rates(found)))
        self._choose(*(self._chosen if self._chosen[0] < len(found.pairs) else (0, 0)))

    def _values(self, feature: Feature) -> list[str]:
        return [value for value in DESCRIPTORS[feature] if self.found and value in self.found.classes[feature]]

    def _choose(self, pair: int, place: int) -> None:
        if not (self.found and self.found.pairs):
            self.matrix_title.setText("Agreement needs two independent reads of a nodule, or a ranking by the model")
            return
        self._chosen, feature = (pair, place), list(Feature)[place]
        (first, second), features = list(self.found.pairs.items())[pair]
        self._confusion = confusion = features[feature]
        self.kappas.setCurrentCell(pair, place)
        self.matrix_title.setText(f"{FEATURE_TITLES[feature]}. Down: {first}. Across: {second}.")
        names = [answer_name(value).replace(" or ", " or\n") for value in confusion.classes]
        rows = [[_count(confusion, down, across) for across in confusion.classes] for down in confusion.classes]
        self.matrix.fill(names, rows, [name.replace("\n", " ") for name in names])

    def _open_cell(self, down: int, across: int) -> None:
        classes = self._confusion.classes
        self._open(self._confusion.cells.get((classes[down], classes[across]), []))

    def _open_class(self, line: int, place: int) -> None:
        if self.found and line < len(values := self._values(feature := list(Feature)[place])):
            self._open(self.found.classes[feature][values[line]])

    def _open_stage(self, _line: int, place: int) -> None:
        if self.found:
            self._open(self.found.stages[list(Stage)[place]])

    def _open(self, cases: list[int]) -> None:
        if cases:
            self._open_cases(cases)


def _kappa(confusion: Confusion) -> Cell:
    return ("–", "faint") if confusion.kappa is None else f"{confusion.kappa:.2f} ({confusion.cases:,})"


def _count(confusion: Confusion, down: str, across: str) -> Cell:
    count = len(confusion.cells.get((down, across), ()))
    return f"{count:,}", "faint" if not count else "text" if down == across else "danger"


def _share(rate: Rate) -> str:
    return f"{rate.corrected:,} of {rate.reviewed:,} ({rate.corrected / rate.reviewed:.0%})"


def _rates(found: Dashboard) -> list[str]:
    if not found.corrections.reviewed:
        return ["No imported label has been reviewed yet."]
    features = ", ".join(f"{feature} {count:,}" for feature, count in found.by_feature.most_common())
    lines = [f"Imported labels corrected on review: {_share(found.corrections)}. {features.capitalize()}"]
    if found.sampled.reviewed:
        low, high = found.sampled.interval
        lines += ["", f"In the random sample: {_share(found.sampled)}, 95% interval {low:.0%} to {high:.0%}."]
        lines += ["Only the sample estimates the error rate of all the imported labels."]
    return lines
