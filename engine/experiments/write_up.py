"""An experiment's results as JSON and as a page."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from engine.data.sample import TASKS, Dataset
from engine.evaluation import figures
from engine.evaluation.metrics import METRICS, Estimate, resampling_weights
from engine.evaluation.page import Page, colouring
from engine.experiments.catalogue import Experiment
from engine.experiments.runner import Arm, Bench

_COMPARED = ("balanced_accuracy", "f1", "weighted_f1", "kappa")
_DISTANCES = {"to_image_centre": "To its class's image centre", "to_text_centre": "To its class's text centre"}


def write_up(
    folder: Path,
    experiment: Experiment,
    dataset: Dataset,
    bench: Bench,
    arms: Mapping[str, Arm],
    skipped: Mapping[str, str],
) -> Path:
    page = Page(f"{experiment.title}, on {dataset.name}", synthetic=bench.found.synthetic_only)
    page.paragraph(f"{bench.splits.method}, with {len(bench.found.samples)} nodules. {dataset.credit}")
    page.table(
        ["Mean over tasks", "Encoder", "Tasks", *(METRICS[metric] for metric in _COMPARED)],
        (
            (name, _encoder(arm), len(arm.measured.report.tasks), *map(arm.measured.report.mean.get, _COMPARED))
            for name, arm in arms.items()
        ),
    )
    for name, reason in skipped.items():
        page.paragraph(f"Not run: {name}, because {reason}.")
    results: dict[str, Any] = {
        name: {"settings": arm.settings, **arm.measured.report.model_dump(mode="json")} for name, arm in arms.items()
    }

    (reference, base), *others = arms.items()
    differences = {
        metric: {name: gap for name, arm in others if (gap := arm.measured.minus(base.measured, metric))}
        for metric in _COMPARED
    }
    if differences["kappa"]:
        page.heading(f"Differences from {reference}")
        description = "Paired differences, over the tasks that both arms have. The training seed is not resampled."
        page.figure(figures.intervals({METRICS[metric]: differences[metric] for metric in _COMPARED[::3]}), description)
        _record(results, "difference", differences)
    if experiment.shows_alignment:
        _show_alignment(page, results, bench, {name: arm for name, arm in arms.items() if "text" in arm.outcomes[0]})
    for name, arm in arms.items():
        page.heading(name)
        page.figures_of(arm.measured.report, figures.confusion_matrices(arm.measured.report))
    context = {"experiment": experiment.title, "data": dataset.name, "synthetic": bench.found.synthetic_only}
    return page.save(folder, context | {"reference": reference, "arms": results, "not_run": dict(skipped)})


def _encoder(arm: Arm) -> str:
    return f"{arm.settings['encoder']}, {arm.settings['tuning']}"


def _record(results: dict[str, Any], key: str, series: Mapping[str, Mapping[str, Estimate]]) -> None:
    for measure, estimates in series.items():
        for name, estimate in estimates.items():
            results[name].setdefault(key, {})[measure] = estimate.model_dump()


def _show_alignment(page: Page, results: dict[str, Any], bench: Bench, arms: Mapping[str, Arm]) -> None:
    trials = bench.splits.trials
    groups = bench.found.groups[np.concatenate([trial.test for trial in trials])]
    distances: dict[str, dict[str, Estimate]] = {key: {} for key in _DISTANCES}
    for key in _DISTANCES:
        for name, arm in arms.items():
            values = np.concatenate([outcome[key] for outcome in arm.outcomes])
            if (known := np.isfinite(values)).any():
                weights, places = resampling_weights(groups[known])
                distances[key][name] = Estimate.of(
                    weights @ np.bincount(places, values[known]) / (weights @ np.bincount(places))
                )
    page.heading("The shared space")
    if all(distances.values()):
        description = "A test image's mean distance to the centres of the training nodules with the same features."
        page.figure(figures.intervals({_DISTANCES[key]: each for key, each in distances.items()}), description)
        _record(results, "distance", distances)
    if arms and len(trials[0].test) >= figures.FEWEST_POINTS:
        task, colours = colouring([bench.found.samples[nodule].labels for nodule in trials[0].test], TASKS)
        spaces = figures.shared_spaces({name: arm.outcomes[0] for name, arm in arms.items()}, colours)
        page.figure(spaces, f"PCA of the first split's test nodules, by {task}. Dots are images, and crosses captions.")
