"""Running experiments on one data set into one folder, which also keeps their progress."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from engine.data.sample import Dataset
from engine.data.splits import SPLITS_FILE, write_splits
from engine.errors import UserError
from engine.experiments.catalogue import EXPERIMENTS, SMALL_SCALE, TEXT_ONLY
from engine.experiments.runner import Arm, Bench
from engine.experiments.text_only import run_text_only
from engine.experiments.write_up import write_up
from engine.training.classifier.job import data_fingerprint
from engine.training.presets import Settings
from engine.training.processes import Processes
from engine.training.recipe import Recipe
from engine.training.run import Say, Sources, splits_for, survey_aloud
from engine.training.settings import build_recipe
from engine.training.work_folder import claimed


@dataclass(frozen=True)
class Plan:
    names: Sequence[str]
    small: bool
    settings: Settings
    sources: Sources
    vqa_model: str | None = None
    lora_steps: int = 0

    def recipes(self, name: str) -> dict[str, Recipe]:
        """Arms that the settings have made the same appear once."""
        names: dict[Recipe, str] = {}
        for arm, layers in EXPERIMENTS[name].at_scale(small=self.small).items():
            names.setdefault(build_recipe(*layers, self.settings), arm)
        return {arm: recipe for recipe, arm in names.items()}


def run_experiments(dataset: Dataset, out: Path, plan: Plan, processes: Processes, say: Say) -> Iterator[Path]:
    """Yields each report as it is written."""
    recipes = {name: plan.recipes(name) for name in plan.names if name != TEXT_ONLY}
    if TEXT_ONLY in plan.names and processes.is_first:
        recipe = build_recipe(SMALL_SCALE if plan.small else {"split": "holdout"}, plan.settings)
        yield run_text_only(dataset, recipe, plan.sources.splits, out / TEXT_ONLY, processes.device)
    if not recipes:
        return
    found = survey_aloud(dataset, say, need_boxes=True)
    with claimed(out / "progress", data_fingerprint(found)) if processes.is_first else nullcontext():
        for name, own in recipes.items():
            experiment, first = EXPERIMENTS[name], next(iter(own.values()))
            say(experiment.title)
            splits = splits_for(found.samples, found.groups, first, plan.sources.splits)
            bench = Bench(found, splits, out / "progress", plan.sources.encoder_weights, processes, say)
            skipped = {arm: reason for arm, recipe in own.items() if (reason := bench.why_not(recipe))}
            for arm, reason in skipped.items():
                say(f"Not run: {arm}, because {reason}")
            if len(skipped) == len(own):
                raise UserError(f"nothing in {name} can run; `--scale small` uses an encoder from the hub")
            arms = {arm: bench.run(arm, recipe) for arm, recipe in own.items() if arm not in skipped}
            if not processes.is_first:
                continue
            if experiment.has_vqa:
                arms |= _vqa_arms(bench, first, plan)
                skipped |= {} if plan.vqa_model else {"VQA": "no model was named with --vqa"}
            report = write_up(out / name, experiment, dataset, bench, arms, skipped)
            write_splits(out / name / SPLITS_FILE, found.samples, splits)
            yield report


def _vqa_arms(bench: Bench, recipe: Recipe, plan: Plan) -> dict[str, Arm]:
    if not plan.vqa_model:
        return {}
    from engine.experiments.vqa_arm import VqaArm

    steps = {"VQA": 0} | ({"VQA with LoRA": plan.lora_steps} if plan.lora_steps else {})
    return {name: VqaArm(bench, recipe, plan.vqa_model, count).run() for name, count in steps.items()}
