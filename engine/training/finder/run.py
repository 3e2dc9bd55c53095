"""The finder's part of a training run: fit on three quarters of the patients, measure on the rest, then fit on all."""

from pathlib import Path

import numpy as np

from engine.data.splits import FEWEST_PATIENTS
from engine.data.survey import Survey
from engine.evaluation.detection import Tally, measure_detection
from engine.inference.finding import Finder
from engine.inference.runtimes.runtime import Stage
from engine.inference.runtimes.stages import EncoderStage
from engine.inference.runtimes.torch_runtime import TorchRuntime
from engine.model_folder.manifest import FinderSpec
from engine.models.encoder import ViewEncoder
from engine.progress import progress
from engine.training.finder.examples import marked_panes, prepare_examples
from engine.training.finder.fitting import fit_finder
from engine.training.finder.scenes import scenes_in
from engine.training.finder.trained import TrainedFinder
from engine.training.recipe import Recipe

_TESTED_ONE_IN = 4


def train_finder(
    found: Survey, encoder: ViewEncoder, recipe: Recipe, start: TrainedFinder | None, work: Path
) -> TrainedFinder:
    scenes, device = scenes_in(found), encoder.mean.device
    places = np.random.default_rng(recipe.seed).permutation(found.groups.max() + 1)
    scenes = sorted(scenes, key=lambda scene: places[scene.group])[: recipe.finder_images]
    known = set(found.groups[found.shares_group_with(start.seen)].tolist()) if start else set()
    new = {scene.group for scene in scenes} - known
    tested = {group for group in new if places[group] % _TESTED_ONE_IN == 0 and len(new) >= FEWEST_PATIENTS}

    panes = marked_panes(scenes)
    examples = prepare_examples(
        work / "finder-inputs", scenes, panes, encoder.eval(), recipe.finder_windows, recipe.seed
    )
    spec = FinderSpec(
        channels=int(np.prod(examples.record["maps"].shape[:2])),
        synthetic_only=found.synthetic_only and (start is None or start.spec.synthetic_only),
    )
    earlier, figures = start.network if start else None, None
    training = np.flatnonzero([scenes[scene].group not in tested for scene, _, _ in panes])
    with progress("Fitting the finder", total=recipe.finder_steps * (2 if tested else 1)) as bar:
        trial = fit_finder(examples, training, recipe, earlier, device, bar.update)
        network = fit_finder(examples, np.arange(len(panes)), recipe, earlier, device, bar.update) if tested else trial
    if tested:
        runtime = TorchRuntime({Stage.ENCODER: EncoderStage(encoder), Stage.FINDER: trial}, device)
        finder, unseen = Finder(spec, encoder.preprocessing.side, runtime), [s for s in scenes if s.group in tested]
        tallies = [
            Tally.of(finder, scene.open(), [(mark.box, mark.outline) for mark in scene.marks])
            for scene in progress("Testing the finder", unseen)
        ]
        outlined = all(mark.drawn for scene in unseen for mark in scene.marks)
        figures = measure_detection(tallies, np.array([scene.group for scene in unseen]), outlined=outlined)
    return TrainedFinder(network, spec, {scene.digest for scene in scenes} | (start.seen if start else set()), figures)
