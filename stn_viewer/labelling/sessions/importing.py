"""An import before it is run: what the file holds, and what the user says about it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageOps
from psygnal import Signal
from pydantic import TypeAdapter

from engine.data.layout import Layout
from engine.data.preview import Preview
from engine.data.sample import View
from engine.data.sources import preview
from engine.errors import UserError
from engine.imaging.formats.files import open_scan
from stn_viewer.labelling.sessions.annotator import Annotator
from stn_viewer.labelling.sessions.jobs import Jobs
from stn_viewer.labelling.store import imports
from stn_viewer.labelling.store.intake import LabelIntake, default_labeller
from stn_viewer.labelling.visibility import leads
from stn_viewer.tasks import Task
from stn_viewer.wording import counted

_THUMBNAILS, _THUMBNAIL = 5, (200, 140)


@dataclass(frozen=True)
class Looked:
    preview: Preview = field(default_factory=Preview)
    thumbnails: list[tuple[str, Image.Image]] = field(default_factory=list)
    overlap: str = ""  # in words, where its ids are here already
    looks_same: bool = True


class ImportDraft:
    changed = Signal()

    def __init__(self, annotator: Annotator, path: Path) -> None:
        self.path, self.layout, self.looked = path, Layout(), Looked()
        self.labeller, self.model_labelled = default_labeller(path), False
        self.same_ids: bool | None = None  # until the user says
        self._annotator, self._looking = annotator, Task(annotator.background)
        self._look()

    @property
    def is_looking(self) -> bool:
        return self._looking.is_running

    @property
    def why_not_ready(self) -> str:
        found = self.looked.preview
        if self.is_looking:
            return "Reading…"
        if found.questions:
            return next(iter(found.questions.values())).partition("; ")[0]
        if not found.dataset.samples:
            return found.faults[0] if found.faults else "there is nothing to import"
        return ""

    @property
    def arguments(self) -> list[str]:
        layout = TypeAdapter(Layout).dump_json(self.layout).decode()
        ids = [] if self.same_ids is None else [f"--ids={'same' if self.same_ids else 'different'}"]
        options = [f"--layout={layout}", f"--reader={self.labeller}", *ids]
        return ["queue", str(self.path.absolute()), *options, *(["--model-labelled"] if self.model_labelled else [])]

    def close(self) -> None:
        self._looking.cancel()

    def set_labeller(self, name: str) -> None:
        if (name := name.strip() or default_labeller(self.path)) != self.labeller:
            self.labeller = name
            if self.looked.overlap:
                self._look()

    def say(self, **answers: Any) -> None:
        """By the fields of `Layout`."""
        self.layout = replace(self.layout, **answers)
        self._look()

    def column_of(self, heading: str) -> str | None:
        return next((ours for ours, theirs in self._columns().items() if heading in theirs), None)

    def match(self, heading: str, ours: str | None) -> None:
        """A column that can span several headings gains this one. Any other takes it in place of its own."""
        columns = {name: [each for each in theirs if each != heading] for name, theirs in self._columns().items()}
        if ours:
            spanning = [
                each for each in self.looked.preview.headings if each == heading or each in columns.get(ours, ())
            ]
            columns[ours] = [heading]
            if ours != "id":  # choosing another id column means that one, and not both
                with suppress(UserError):
                    columns[ours] = list(Layout({ours: spanning}).columns[ours])
        self.say(columns=columns)

    def translate(self, column: str, word: str, ours: str) -> None:
        self.say(values={**self.layout.values, column: {**self.layout.values.get(column, {}), word: ours}})

    def _columns(self) -> dict[str, list[str]]:
        return {ours: list(theirs) for ours, theirs in {**self.looked.preview.matched, **self.layout.columns}.items()}

    def _look(self) -> None:
        path, layout, labeller = self.path, self.layout, self.labeller

        def look() -> Looked:
            found = preview(path, layout)
            samples = sorted(found.dataset.samples, key=lambda sample: not any(view.box for view in sample.views))
            views = ((sample.id, view) for sample in samples for view in sample.views)
            thumbnails = [(name, image) for name, view in islice(views, _THUMBNAILS) if (image := _thumbnail(view))]
            overlap = LabelIntake(self._annotator.workspace).overlap(found.dataset, labeller)
            return Looked(found, thumbnails, str(overlap or ""), not overlap or overlap.looks_same)

        def show(looked: Looked) -> None:
            self.looked = looked
            self.changed.emit()

        def fail(cause: str) -> None:
            (found := Preview()).faults.append(cause)
            show(Looked(found))

        self._looking.start(look, show, fail)
        self.changed.emit()


class Importer:
    imported = Signal(bool)  # whether there are new labels for the model to rank

    def __init__(self, annotator: Annotator, jobs: Jobs) -> None:
        self._annotator, self._jobs = annotator, jobs

    def why_not(self) -> str:
        user = self._annotator.workspace.user
        return "" if leads(user) else f"As {user.role}, you may label cases but not import them."

    def begin(self, path: Path) -> ImportDraft:
        return ImportDraft(self._annotator, path)

    def run(self, draft: ImportDraft) -> bool:
        samples = draft.looked.preview.dataset.samples
        is_rankable = any(
            (sample.labels or sample.outcome) and any(view.box for view in sample.views) for sample in samples
        )

        def done(counts: dict[str, int]) -> None:
            added, changed, same = (counts[name] for name in ("added", "relabelled", "already_there"))
            self._annotator.cases_changed.emit()
            self._annotator.busy.emit(f"Added {counted(added, 'case')}; {changed:,} updated, {same:,} here already")
            self.imported.emit(is_rankable and bool(added))

        return not draft.why_not_ready and self._jobs.run("Importing…", draft.arguments, done)

    def list_past(self, show: Callable[[dict[int, str]], object]) -> None:
        """A line for each import, by its number."""

        def lines() -> dict[int, str]:
            return {
                each.import_id: f"{each.at.astimezone():%Y-%m-%d %H:%M}, {each.labeller}: {counted(each.cases, 'case')}"
                for each in imports.past_imports(self._annotator.workspace)
            }

        self._annotator.background.run(lines, show, self._annotator.problem.emit)

    def undo(self, import_id: int) -> None:
        annotator = self._annotator

        def done(undone: imports.Undone) -> None:
            annotator.cases_changed.emit()
            annotator.start(afresh=True)
            annotator.busy.emit(
                f"Removed {counted(undone.removed, 'case')}"
                + (f", and took the import's labels off {counted(undone.restored, 'other')}" if undone.restored else "")
            )

        if self._jobs.is_running:
            annotator.problem.emit("A job is running. Wait for it, or cancel it.")
            return
        annotator.busy.emit("Undoing the import…")
        annotator.background.run(
            lambda: imports.undo_import(annotator.workspace, import_id), done, annotator.problem.emit
        )


def _thumbnail(view: View) -> Image.Image | None:
    try:
        image = Image.fromarray(open_scan(view.image).decode(view.frame))
    except UserError:  # the import names it
        return None
    pen, width = ImageDraw.Draw(image), max(2, image.width // 120)
    if view.outline:
        pen.line([*view.outline, view.outline[0]], "#7fe08a", width)
    if view.box:
        pen.rectangle(view.box, outline="#5cb3ff", width=width)
    return ImageOps.contain(image, _THUMBNAIL)
