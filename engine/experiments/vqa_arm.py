"""The visual question-answering baseline, as an arm of an experiment."""

import json
from pathlib import Path

import numpy as np
import torch

from engine.data.splits import Indices, Trial
from engine.evaluation.metrics import measure_tested
from engine.experiments.runner import Arm, Bench
from engine.experiments.vqa_model import VqaModel, picture_of
from engine.files import fingerprint_of, written_whole
from engine.models.classes import fitting_classes
from engine.models.losses import focal_loss
from engine.progress import progress
from engine.training.classifier.loop import rate_factor
from engine.training.examples.corpus import classes_in, labels_under
from engine.training.model_folder import shareable_name
from engine.training.recipe import Recipe

_LORA_RATE = 5e-4
_CHECKPOINT_EVERY_STEPS = 10


class VqaArm:
    def __init__(self, bench: Bench, recipe: Recipe, name: str, lora_steps: int) -> None:
        self._bench, self._name, self._steps, self._seed = bench, name, lora_steps, recipe.seed
        self._labels = [labels_under(recipe, sample) for sample in bench.found.samples]
        self._classes = classes_in(self._labels)
        key = fingerprint_of(name, lora_steps, recipe.seed, self._classes, bench.splits.roles.tolist())
        self._folder = bench.work / f"vqa-{key}"
        self._folder.mkdir(exist_ok=True)

    def run(self) -> Arm:
        splits, groups = self._bench.splits, self._bench.found.groups
        probabilities = {task: np.zeros((*splits.roles.shape, len(each))) for task, each in self._classes.items()}
        for number, trial in enumerate(splits.trials):
            # Untuned, an answer is the same in every split.
            for nodule, answer in self._answers(trial, self._folder / str(number if self._steps else 0)).items():
                for task, chances in answer.items():
                    probabilities[task][trial.repeat, nodule] = chances
        measured = measure_tested(probabilities, self._classes, self._labels, groups, splits)
        shown = shareable_name(self._name)
        return Arm(measured, {"encoder": shown, "tuning": f"{self._steps} LoRA steps" if self._steps else "frozen"})

    def _answers(self, trial: Trial, folder: Path) -> dict[int, dict[str, list[float]]]:
        folder.mkdir(exist_ok=True)
        files = {nodule: folder / f"{nodule}.json" for nodule in trial.test.tolist()}
        if unanswered := [nodule for nodule, file in files.items() if not file.exists()]:
            model = VqaModel(self._name, self._bench.processes.device)
            if self._steps:
                self._tune(model, trial.training, folder / "lora")
            for nodule in progress("Asking", unanswered):
                logits = model.answers(picture_of(self._bench.found.samples[nodule].views), self._classes)
                with written_whole(files[nodule]) as partial:
                    partial.write_text(json.dumps({task: each.softmax(0).tolist() for task, each in logits.items()}))
        return {nodule: json.loads(file.read_text()) for nodule, file in files.items()}

    def _tune(self, model: VqaModel, training: Indices, checkpoint: Path) -> None:
        """One question about one nodule a step."""
        torch.manual_seed(self._seed)
        adapters = torch.nn.ParameterList(model.add_lora())
        optimiser, done = torch.optim.AdamW(adapters.parameters(), _LORA_RATE), 0
        if checkpoint.exists():
            done, weights, moments = torch.load(checkpoint, self._bench.processes.device, weights_only=True)
            adapters.load_state_dict(weights)
            optimiser.load_state_dict(moments)
        questions = [(nodule, task) for nodule in training for task in self._classes if task in self._labels[nodule]]
        order = np.random.default_rng(self._seed).permutation(len(questions))
        for step in progress("Tuning with LoRA", range(done, self._steps)):
            nodule, task = questions[order[step % len(order)]]
            logits = model.logits(picture_of(self._bench.found.samples[nodule].views), task, self._classes[task])
            allowed = fitting_classes(task, self._classes[task], self._labels[nodule][task])
            optimiser.param_groups[0]["lr"] = _LORA_RATE * rate_factor(step, self._steps, 0.05)
            optimiser.zero_grad()
            focal_loss(logits[None], torch.tensor([allowed], device=logits.device), gamma=0).backward()
            optimiser.step()
            if (step + 1) % _CHECKPOINT_EVERY_STEPS == 0 or step + 1 == self._steps:
                with written_whole(checkpoint) as partial:
                    torch.save((step + 1, adapters.state_dict(), optimiser.state_dict()), partial)
