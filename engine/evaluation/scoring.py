"""Scoring a finished model on labelled nodules."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from engine.data.groups import SeenImages
from engine.data.sample import Dataset
from engine.data.survey import survey_labelled
from engine.errors import UserError
from engine.evaluation.assessment import Assessment, Assessor, figure_rows
from engine.evaluation.figures import FEWEST_POINTS, confusion_matrices, projections
from engine.evaluation.page import Page, colouring
from engine.inference.predictor import Predictor
from engine.model_folder.manifest import SEEN_BY_FINDER_FILE, read_seen


def evaluate(
    dataset: Dataset, model: Path, encoder_weights: Path | None, out: Path, say: Callable[[str], None]
) -> Assessment:
    """Nodules that the model has seen, and their patients' others, are never scored."""
    predictor = Predictor(model, encoder_weights, runtime="exact")
    manifest = predictor.manifest
    found = survey_labelled(dataset, need_boxes=False, or_boxed=manifest.finder is not None)
    by_finder = read_seen(model, SEEN_BY_FINDER_FILE) if manifest.finder else SeenImages()
    for note in found.left_out:
        say(note)
    assessment, judged = Assessor(predictor, read_seen(model), by_finder, say).assess(dataset.name, found)
    if not (assessment.features or assessment.outcomes or assessment.finder):
        if assessment.seen and not judged:
            raise UserError(f"the model was trained on these nodules; its own figures are in {model / 'README.md'}")
        raise UserError(f"{dataset.name} has no labelled nodule that the model will answer for")

    page = Page(f"{predictor.identity} on {dataset.name}", synthetic=found.synthetic_only)
    page.table(["Figure", "Value"], figure_rows(assessment))
    if report := assessment.features:
        say(report.method)
        page.paragraph(f"{report.method}. The level is the network's own head. {dataset.credit}")
        page.figures_of(report, confusion_matrices(report))
    if report and len(judged) >= FEWEST_POINTS:
        task, colours = colouring([found.samples[each.nodule].labels for each in judged], manifest.classes)
        embeddings = np.vstack([each.outputs.embeddings for each in judged])
        page.figure(projections(embeddings, colours), f"The image embeddings, by {task}.")
    context = {"model": predictor.identity, "data": dataset.name, "synthetic": found.synthetic_only}
    others = assessment.model_dump(mode="json", include={"outcomes", "finder", "unfamiliar", "conventions"})
    page.save(out, context | (report.model_dump(mode="json") if report else {}) | others)
    return assessment
