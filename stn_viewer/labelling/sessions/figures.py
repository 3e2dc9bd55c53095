"""The dashboard's figures, and writing them as a report."""

from itertools import count
from pathlib import Path

from psygnal import Signal

from engine.errors import Problems
from stn_viewer.labelling.figures import report
from stn_viewer.labelling.figures.paper import Figures, load_figures
from stn_viewer.labelling.sessions.annotator import Annotator
from stn_viewer.tasks import Task


def unused_path(parent: Path, pattern: str) -> Path:
    """`pattern` has a place for a number."""
    return next(path for number in count(1) if not (path := parent / pattern.format(number)).exists())


class FigureSession:
    changed = Signal()

    def __init__(self, annotator: Annotator) -> None:
        self.figures: Figures | None = None
        self._annotator, self._counting = annotator, Task(annotator.background)

    @property
    def tables(self) -> list[report.Table]:
        """Each reader has their own name beside the number that the report gives them."""
        if not self.figures:
            return []
        names = {name: f"{number}: {name}" for name, number in report.reader_numbers(self.figures).items()}
        return list(report.tables(self.figures, names))

    def refresh(self) -> None:
        def show(figures: Figures | None) -> None:
            self.figures = figures
            self.changed.emit()

        self._counting.cancel()
        show(None)
        if not self._annotator.why_answers_hidden:
            # The window named any report that could not be taken in, as it opened.
            self._counting.start(
                lambda: load_figures(self._annotator.workspace, Problems()), show, self._annotator.problem.emit
            )

    def save_report(self, parent: Path) -> None:
        annotator, folder = self._annotator, unused_path(parent, "stn-figures-{}")
        annotator.busy.emit("Writing the report…")
        annotator.background.run(
            lambda: report.write_report(annotator.workspace, folder, Problems()),
            lambda written: annotator.busy.emit(f"Wrote {written[0]}"),
            annotator.problem.emit,
        )
