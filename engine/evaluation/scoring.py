"""Scoring a finished model on labelled nodules."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from engine.data.sample import Dataset
from engine.data.survey import survey_labelled
from engine.errors import UserError
from engine.evaluation.figures import FEWEST_POINTS, projections
from engine.evaluation.metrics import Report, measure
from engine.evaluation.page import Page, colouring
from engine.imaging.suitability import Unsuitable
from engine.inference.predictor import Predictor
from engine.model_folder.manifest import seen_images
from engine.progress import progress


def evaluate(
    dataset: Dataset, model: Path, encoder_weights: Path | None, out: Path, say: Callable[[str], None]
) -> Report:
    """Nodules that the model has seen, and their patients' others, are never scored."""
    predictor = Predictor(model, encoder_weights, runtime="exact")
    classes = predictor.manifest.classes
    found = survey_labelled(dataset, need_boxes=predictor.manifest.preprocessing.region == "box")
    seen = found.shares_group_with(seen_images(model))
    if len(seen) and seen.all():
        raise UserError(f"the model was trained on all of these nodules; its own figures are in {model / 'README.md'}")

    refused, scored, judged = list(found.left_out), [], []
    for nodule in progress("Scoring", np.flatnonzero(~seen)):
        try:
            judged.append(predictor.judge(found.samples[nodule].views))
        except Unsuitable as reason:
            refused.append(f"{found.samples[nodule].origin}: {reason}; left out")
            continue
        scored.append(nodule)
    for note in refused:
        say(note)
    if not scored:
        raise UserError(f"{dataset.name} has no labelled nodule that the model will answer for")

    method = (
        f"{len(scored)} nodules that the model had not seen. Left out: {seen.sum()} that it had seen, "
        f"or whose patient it had, and {len(refused)} that it declined"
    )
    say(method)
    labels = [found.samples[nodule].labels for nodule in scored]
    probabilities = {
        task: np.vstack([own.probabilities[task] for own in judged], dtype=float)[None] for task in classes
    }
    report = measure(probabilities, classes, labels, found.groups[scored], method).report

    page = Page(f"{predictor.identity} on {dataset.name}", synthetic=found.synthetic_only)
    page.paragraph(f"{method}. The level is the network's own head. {dataset.credit}")
    page.figures_of(report)
    if len(scored) >= FEWEST_POINTS:
        task, colours = colouring(labels, classes)
        embeddings = np.vstack([own.embeddings for own in judged])
        page.figure(projections(embeddings, colours), f"The image embeddings, by {task}.")
    context = {"model": predictor.identity, "data": dataset.name, "synthetic": found.synthetic_only}
    page.save(out, context | report.model_dump(mode="json"))
    return report
