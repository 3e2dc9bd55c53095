"""Freezing a test set, training on the labels, and promoting or rolling back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from psygnal import Signal

from engine.model_folder.manifest import CARD_FILE, read_manifest
from stn_viewer.labelling.models.comparison import ModelComparison
from stn_viewer.labelling.models.registry import ListedModel, ModelRegistry
from stn_viewer.labelling.models.training_images import TrainedOn
from stn_viewer.labelling.sessions.annotator import Annotator
from stn_viewer.labelling.sessions.jobs import Jobs
from stn_viewer.labelling.store.label_set import LabelSet
from stn_viewer.labelling.visibility import leads
from stn_viewer.tasks import Task
from stn_viewer.wording import counted
from stn_viewer.workspace.users import Permission


@dataclass(frozen=True)
class ShownModel:
    listed: ListedModel
    trained_on: int  # nodules
    card: str


class ModelSession:
    changed = Signal()
    ranked = Signal()

    def __init__(self, annotator: Annotator, jobs: Jobs) -> None:
        self.models: list[ShownModel] = []
        self.frozen = 0
        self._annotator, self._jobs, self._loading = annotator, jobs, Task(annotator.background)
        self._registry, self._label_set = ModelRegistry(annotator.workspace), LabelSet(annotator.workspace)

    @property
    def may_train(self) -> bool:
        return leads(self._annotator.workspace.user) and not self._jobs.is_running

    @property
    def may_switch(self) -> bool:
        return self._annotator.workspace.user.may(Permission.ADMINISTER) and not self._jobs.is_running

    @property
    def in_use(self) -> ListedModel | None:
        return next((each.listed for each in self.models if each.listed.in_use), None)

    def named(self, text: str) -> str:
        """With each model's name in place of its identity."""
        for each in self.models:
            text = text.replace(each.listed.identity, each.listed.name)
        return text

    def refresh(self) -> None:
        def show(found: tuple[list[ShownModel], int]) -> None:
            self.models, self.frozen = found
            self.changed.emit()

        def load() -> tuple[list[ShownModel], int]:
            return list(map(_shown, self._registry.models())), self._label_set.frozen_count()

        self._loading.start(load, show, self._annotator.problem.emit)

    def rank_queue(self) -> None:
        def say(counts: dict[str, int]) -> None:
            ranked = counted(counts["out_of_fold"] + counts["predicted"], "case")
            unranked = f"; {counts['unranked']:,} it declined, or had trained on" if counts["unranked"] else ""
            self._annotator.busy.emit(f"The model ranked {ranked}{unranked}")
            self.ranked.emit()

        self._jobs.run("Ranking the queue…", ["rank", *self._jobs.encoder_option], say)

    def train(self, preset: str | None, *, afresh: bool = False) -> None:
        options = [*([f"--preset={preset}"] if preset else []), *(["--afresh"] if afresh else [])]
        self._jobs.run("Updating the model…", ["update-model", *options, *self._jobs.encoder_option], self._compared)

    def compare(self, folder: Path) -> None:
        self._jobs.run("Comparing…", ["compare", str(folder.absolute()), *self._jobs.encoder_option], self._compared)

    def freeze(self, percent: int) -> None:
        def frozen(_: None) -> None:
            self.refresh()
            self._annotator.reload()
            self._annotator.busy.emit("The test set is frozen")

        self._annotator.busy.emit("Freezing…")
        self._run(lambda: self._label_set.freeze_share(percent, TrainedOn(self._registry.in_use())), frozen)

    def rename(self, identity: str, name: str) -> None:
        self._run(partial(self._registry.rename, identity, name), lambda _: self.refresh())

    def promote(self, comparison: ModelComparison) -> None:
        """The user has read the comparison, and means it even if the model is not better."""
        self._switch(partial(self._registry.promote, comparison, anyway=True))

    def roll_back(self) -> None:
        self._switch(self._registry.roll_back)

    def _compared(self, result: dict[str, Any]) -> None:
        self._annotator.busy.emit(f"The new model is {result['outcome']}. The Models tab has the comparison.")
        self.refresh()

    def _switch(self, change: Callable[[], None]) -> None:
        def changed() -> Path:
            change()
            return self._registry.in_use()

        def use(folder: Path) -> None:
            self._annotator.station.model.use(folder)
            self.refresh()
            self.rank_queue()

        self._run(changed, use)

    def _run(self, work: Callable[[], Any], done: Callable[[Any], object]) -> None:
        self._annotator.background.run(work, done, self._annotator.problem.emit)


def _shown(model: ListedModel) -> ShownModel:
    card = model.folder / CARD_FILE
    text = card.read_text(encoding="utf-8", errors="replace") if card.is_file() else "This model has no card."
    return ShownModel(model, read_manifest(model.folder)[0].data.nodules, text)
