"""Running the engine's commands on the labelling set. Each runs in a process of its own, which has the torch."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from engine import processes
from engine.cli import say
from engine.data.sample import LEVEL, Sample
from engine.data.table import write_table
from engine.errors import UserError, located
from engine.imaging.geometry import Box
from engine.inference.decoding import suggest
from engine.inference.suggestion import Suggestion
from engine.model_folder.held_out import HeldOut, read_held_out
from engine.model_folder.manifest import SEEN_BY_FINDER_FILE, read_manifest, seen_images
from engine.progress import progress
from stn_viewer.labelling.case import Case
from stn_viewer.labelling.export import export_labels
from stn_viewer.labelling.models.comparison import Answers, ModelComparison, Outcome, compare, finder_loss
from stn_viewer.labelling.models.registry import ModelRegistry
from stn_viewer.labelling.queue_order import Opinion
from stn_viewer.labelling.store.label_set import LabelSet
from stn_viewer.labelling.test_set import by_patient, is_frozen, was_seen
from stn_viewer.wording import counted
from stn_viewer.workspace.folders import scratch_in
from stn_viewer.workspace.workspace import Workspace

_MOST_FINDS = 100


@dataclass(frozen=True)
class ModelRuns:
    workspace: Workspace
    encoder_weights: Path | None = None

    def rank(self, model: Path) -> dict[str, int]:
        """Order the queue by this model's doubts. It is never asked about a label that it trained on."""
        (manifest, identity), label_set = read_manifest(model), LabelSet(self.workspace)
        seen, name, held_out = seen_images(model), label_set.pseudonyms(), defaultdict[str, list[HeldOut]](list)
        for each in read_held_out(model):
            held_out[each.id].append(each)
        opinions: dict[int, Opinion | None] = {}
        fresh = []
        for case in (case for case in label_set.cases() if case.views):
            rows = (*held_out[name("n", case.key)], *held_out[case.name])
            if row := next((row for row in rows if not set(row.images).isdisjoint(case.digests)), None):
                suggestion = suggest(row.probabilities, manifest.quality, identity, None, "not taught")
                opinions[case.case_id] = Opinion.of(suggestion, out_of_fold=True)
            elif case.label and not was_seen([case], seen):
                fresh.append(case)
            else:
                opinions[case.case_id] = None
        counts = {"out_of_fold": sum(map(bool, opinions.values()))}
        for case, answer in zip(fresh, self._predict(model, fresh), strict=True):
            opinions[case.case_id] = Opinion.of(answer) if answer else None
        label_set.set_opinions(opinions)
        ranked = sum(map(bool, opinions.values()))
        return counts | {"predicted": ranked - counts["out_of_fold"], "unranked": len(opinions) - ranked}

    def update(self, options: Sequence[str]) -> ModelComparison:
        """Export, train and compare. Nothing is promoted."""
        self._frozen_patients()
        with scratch_in(self.workspace.home) as scratch:
            say("Exporting the labels")
            export_labels(self.workspace, data := scratch / "labels")
            say("Training")
            model = scratch / "model"
            if not self._run("engine.train", [f"--data={data}", f"--out={model}", *options]):
                raise UserError("training failed, and the model in use is as it was")
            kept = ModelRegistry(self.workspace).keep(model)
        with located(f"the new model is in {kept}, but was not compared"):
            return self.compare(kept)

    def compare(self, model: Path) -> ModelComparison:
        """With the model in use, on the frozen patients that neither has seen. The model is kept, to be promoted."""
        current = ModelRegistry(self.workspace).in_use()
        old_name, new_name = read_manifest(current)[1], read_manifest(model)[1]
        if old_name == new_name:
            raise UserError(f"{new_name} is the model in use")
        frozen = self._frozen_patients()
        seen_by_old, seen_by_new = seen_images(current), seen_images(model)
        if not (clean := [patient for patient in frozen if not was_seen(patient, seen_by_new)]):
            raise UserError(f"{new_name} trained on every frozen patient; train on this workspace's export")
        fair = [patient for patient in clean if not was_seen(patient, seen_by_old)]
        notes = (
            [f"Left out: {counted(lost, 'patient')} that a model trained on."]
            if (lost := len(frozen) - len(fair or clean))
            else []
        )
        if not fair:
            notes.append(f"{old_name} trained on every frozen patient, so only the new model is scored.")
        tested = {
            case: number
            for number, patient in enumerate(fair or clean)
            for case in patient
            if case.label and case.views and not case.label.conflict
        }
        if not (cases := list(tested)):
            raise UserError("no frozen nodule has a settled label")
        say("Comparing the models on the frozen test set")
        old = self._predict(current, cases) if fair else [None] * len(cases)
        tasks, gain, outcome, remarks = compare(
            [_sample(case).labels for case in cases],
            list(map(_answers, old)),
            list(map(_answers, self._predict(model, cases))),
            list(tested.values()),
        )
        # A finder also learns from unlabelled boxes, so it may have seen patients that its classifier has not.
        by_finders = seen_images(current, SEEN_BY_FINDER_FILE) | seen_images(model, SEEN_BY_FINDER_FILE)
        known = {case for patient in fair if was_seen(patient, by_finders) for case in patient}
        if fair and not (new_to_both := [case for case in cases if case not in known]):
            notes.append("A finder trained on every frozen patient, so the finders were not compared.")
        elif fair and (loss := finder_loss(self._finds(current, new_to_both), self._finds(model, new_to_both))):
            outcome, remarks = Outcome.WORSE, [*remarks, loss]
        comparison = ModelComparison(
            old=old_name,
            new=new_name,
            nodules=len(cases),
            synthetic=all(case.views[0].image.open().scan.synthetic for case in cases),
            tasks=tasks,
            gain=gain,
            outcome=outcome,
            notes=remarks + notes,
        )
        ModelRegistry(self.workspace).shelve(model, comparison)
        return comparison

    def _frozen_patients(self) -> list[list[Case]]:
        if not (frozen := list(filter(is_frozen, by_patient(LabelSet(self.workspace).cases())))):
            raise UserError("there is no test set to compare models on; freeze one first")
        return frozen

    def _predict(self, model: Path, cases: Sequence[Case]) -> list[Suggestion | None]:
        """None where the model declines."""
        if not cases:
            return []
        with self.workspace.archive.scratch() as scratch, progress("Predicting", total=len(cases)) as bar:
            write_table(table := scratch / "cases.csv", map(_sample, cases))
            output = self._run("engine.predict", [f"--data={table}", f"--model={model}"], bar.update)
        if len(lines := [json.loads(line) for line in output]) != len(cases):
            raise UserError("the model could not be run")
        return [None if "refused" in line else Suggestion.model_validate(_without_id(line)) for line in lines]

    def _finds(self, model: Path, cases: Sequence[Case]) -> list[bool]:
        """Whether its finder proposes each boxed nodule, in a sample of the stills."""
        views = [view for case in cases for view in _sample(case).views if view.box and not view.frame][:_MOST_FINDS]
        if not (views and read_manifest(model)[0].finder):
            return [False] * len(views)
        with progress("Finding nodules", total=len(views)) as bar:
            output = self._run("engine.find", [f"--model={model}", *(str(view.image) for view in views)], bar.update)
        if len(output) != len(views):
            raise UserError("the model's finder could not be run")
        proposed = ([Box(*each["box"]) for each in json.loads(line)["nodules"]] for line in output)
        return [
            any(view.box and view.box.iou(box) >= 0.5 for box in boxes)
            for view, boxes in zip(views, proposed, strict=True)
        ]

    def _run(self, module: str, arguments: Sequence[str], on_line: Callable[[], object] = bool) -> list[bytes]:
        weights = [f"--encoder-weights={self.encoder_weights}"] if self.encoder_weights else []
        return processes.run(module, [*weights, *arguments], on_line)


def _sample(case: Case) -> Sample:
    assert case.label
    return case.sample(case.label)


def _without_id(line: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in line.items() if name != "id"}


def _answers(suggestion: Suggestion | None) -> Answers:
    """The level is the sum of the features, as the reader is shown it."""
    if suggestion is None:
        return {}
    return {**{str(name): value for name, value in suggestion.findings.known().items()}, LEVEL: suggestion.level.value}
