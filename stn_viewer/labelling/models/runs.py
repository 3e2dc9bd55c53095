"""Running the engine's commands on the labelling set. Each runs in a process of its own, since it needs torch."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from engine import processes
from engine.cli import say
from engine.data.sample import LEVEL, Sample
from engine.data.splits import FEWEST_PATIENTS
from engine.data.table import write_table
from engine.errors import UserError, located
from engine.imaging.geometry import Box
from engine.inference.decoding import suggest
from engine.inference.suggestion import Suggestion
from engine.model_folder.held_out import HeldOut, read_held_out
from engine.model_folder.manifest import SEEN_BY_FINDER_FILE, read_manifest
from engine.progress import progress
from stn_viewer.labelling.case import Case
from stn_viewer.labelling.export import write_training_table
from stn_viewer.labelling.labels import Stage
from stn_viewer.labelling.models.comparison import (
    Answers,
    ModelComparison,
    Outcome,
    compare,
    compare_finders,
    lost_abilities,
)
from stn_viewer.labelling.models.registry import ModelRegistry
from stn_viewer.labelling.models.training_images import TrainedOn
from stn_viewer.labelling.queue_order import Opinion
from stn_viewer.labelling.store.label_set import LabelSet
from stn_viewer.labelling.test_set import by_patient, is_frozen
from stn_viewer.labelling.visibility import require_leader
from stn_viewer.wording import counted
from stn_viewer.workspace.folders import scratch_in
from stn_viewer.workspace.workspace import Workspace

_MOST_FINDS = 100


class ModelRuns:
    def __init__(self, workspace: Workspace, encoder_weights: Path | None = None) -> None:
        require_leader(workspace.user, "run or train models")
        self.workspace, self.encoder_weights = workspace, encoder_weights
        self._label_set, self._registry = LabelSet(workspace), ModelRegistry(workspace)

    def rank(self, model: Path) -> dict[str, int]:
        """Order the queue by this model's doubts. It is never asked about a label that it trained on."""
        (manifest, identity), trained_on = read_manifest(model), TrainedOn(model)
        name, held_out = self._label_set.pseudonyms(), defaultdict[str, list[HeldOut]](list)
        for each in read_held_out(model):
            held_out[each.id].append(each)
        opinions: dict[int, Opinion | None] = {}
        fresh = []
        for patient in by_patient(self._label_set.cases()):
            is_known = any(map(trained_on, patient))
            for case in (case for case in patient if case.views and case.stage is not Stage.UNLABELLED):
                rows = (*held_out[name("n", case.key)], *held_out[case.name])
                if row := next((row for row in rows if not set(row.images).isdisjoint(case.digests)), None):
                    suggestion = suggest(row.probabilities, manifest.quality, identity, None, "not taught")
                    opinions[case.case_id] = Opinion.of(suggestion, out_of_fold=True)
                elif case.label and case.label.has_box and not is_known:
                    fresh.append(case)
                else:
                    opinions[case.case_id] = None
        counts = {"out_of_fold": sum(map(bool, opinions.values()))}
        for case, answer in zip(fresh, self._predict(model, fresh), strict=True):
            opinions[case.case_id] = Opinion.of(answer) if answer else None
        self._label_set.set_opinions(opinions)
        ranked = sum(map(bool, opinions.values()))
        return counts | {"predicted": ranked - counts["out_of_fold"], "unranked": len(opinions) - ranked}

    def update(self, options: Sequence[str], *, afresh: bool = False) -> ModelComparison:
        """Train, carrying on from the model in use unless `afresh`, and compare. Nothing is promoted."""
        self._frozen_patients()
        with scratch_in(self.workspace.home) as scratch:
            say("Gathering the labels")
            write_training_table(self.workspace, data := scratch / "labels")
            say("Training")
            model, (start, notes) = scratch / "model", (None, []) if afresh else self._starting_point()
            starting = [f"--start-from={start}"] if start else []
            if not self._run("engine.train", [f"--data={data}", f"--out={model}", *starting, *options]):
                raise UserError("training failed, and the model in use is as it was")
            kept = self._registry.keep(model)
        with located(f"the new model is in {kept}, but was not compared"):
            return self.compare(kept, notes)

    def _starting_point(self) -> tuple[Path | None, list[str]]:
        """The model in use if it can be, and otherwise an earlier one or none, with a note that says so.

        Training stops and measures itself on patients that its starting model has never seen.
        """
        patients = [each for each in by_patient(self._label_set.cases()) if not is_frozen(each)]
        labelled = [each for each in patients if any(map(_is_described, each))]
        lineage = self._registry.lineage()
        start = next((each for each in lineage if len(TrainedOn(each).unseen(labelled)) >= FEWEST_PATIENTS), None)
        if start == lineage[0]:
            return start, []
        instead = f"carried on from {read_manifest(start)[1]}" if start else "started afresh"
        return start, [
            f"Fewer than {FEWEST_PATIENTS} labelled patients were new to the model in use, so training {instead}."
        ]

    def compare(self, model: Path, remarks_on_training: Sequence[str] = ()) -> ModelComparison:
        """With the model in use, on the frozen patients that neither has seen. The model is kept, to be promoted."""
        current = self._registry.in_use()
        (old_manifest, old_name), (new_manifest, new_name) = read_manifest(current), read_manifest(model)
        if old_name == new_name:
            raise UserError(f"{new_name} is the model in use")
        frozen = self._frozen_patients()
        if not (clean := TrainedOn(model).unseen(frozen)):
            raise UserError(f"{new_name} trained on every frozen patient; freeze patients that are new to it")
        fair, notes = TrainedOn(current).unseen(clean), []
        if lost := len(frozen) - len(fair or clean):
            notes.append(f"Left out: {counted(lost, 'patient')} that a model trained on.")
        if not fair:
            notes.append(f"{old_name} trained on every frozen patient, so only the new model is scored.")
        numbered = ((case, number) for number, patient in enumerate(fair or clean) for case in patient)
        boxed = {case: number for case, number in numbered if case.label and case.label.has_box}
        tested = [case for case in boxed if _is_described(case)]
        if not tested:
            raise UserError("no frozen nodule has a settled label that was made without a model's help")
        say("Comparing the models on the frozen test set")
        old = self._predict(current, tested) if fair else [None] * len(tested)
        tasks, gain, outcome, remarks = compare(
            [_sample(case).labels for case in tested],
            list(map(_answers, old)),
            list(map(_answers, self._predict(model, tested))),
            [boxed[case] for case in tested],
        )
        losses = lost_abilities(old_manifest, new_manifest)
        if old_manifest.finder and new_manifest.finder:
            # A finder also learns from unlabelled boxes, so it may have seen patients that its classifier has not.
            for folder in (current, model):
                fair = TrainedOn(folder, SEEN_BY_FINDER_FILE).unseen(fair)
            if new_to_both := [case for patient in fair for case in patient if case in boxed]:
                is_worse, remark = compare_finders(self._finds(current, new_to_both), self._finds(model, new_to_both))
                (losses if is_worse else notes).append(remark)
            else:
                notes.append("A model had trained on every frozen patient, so the finders were not compared.")
        comparison = ModelComparison(
            old=old_name,
            new=new_name,
            nodules=len(tested),
            synthetic=all(case.views[0].image.open().scan.synthetic for case in tested),
            tasks=tasks,
            gain=gain,
            outcome=Outcome.WORSE if losses else outcome,
            notes=[*losses, *remarks, *notes, *remarks_on_training],
        )
        self._registry.add(model, comparison)
        return comparison

    def _frozen_patients(self) -> list[list[Case]]:
        if not (frozen := list(filter(is_frozen, by_patient(self._label_set.cases())))):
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
        if not views:
            return []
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


def _is_described(case: Case) -> bool:
    return bool(case.label and case.label.has_box and case.label.has_answers and not case.label.conflict)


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
