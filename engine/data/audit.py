"""Everything worth knowing about a data set before training on it."""

from collections import Counter
from pathlib import Path
from typing import Any

from engine.data.layout import Layout
from engine.data.sample import TASKS
from engine.data.sources import preview as read_preview
from engine.data.survey import survey
from engine.errors import UserError
from engine.tirads import score


def audit(path: Path, layout: Layout) -> dict[str, Any]:
    found = read_preview(path, layout)
    dataset, problems = found.dataset, found.problems
    if not dataset.name:  # nothing could be read
        raise UserError(found.faults[0])
    samples = dataset.samples
    scores = [score(sample.findings) for sample in samples]
    sound = [sample for sample, result in zip(samples, scores, strict=True) if not result.conflict]
    images = survey(sound if any(sample.views for sample in samples) else [], problems)
    labels = [sample.labels for sample in samples]
    return {
        "format": found.kind,
        "columns": found.matched,
        "own_columns": found.ignored,
        "nodules": len(samples),
        "with_usable_images": len(images.samples),
        "separate_patients": len(set(images.groups)),
        "class_counts": {
            task: dict(Counter(own[task] for own in labels if task in own).most_common()) for task in TASKS
        },
        "outcomes": dict(Counter(sample.outcome for sample in samples if sample.outcome)),
        "bad_rows": problems.found,
        "rule_conflicts": [
            f"{sample.origin}: {result.conflict}"
            for sample, result in zip(samples, scores, strict=True)
            if result.conflict
        ],
        "level_disagreements": [
            f"{sample.origin}: the level is {sample.level}, but the features give {result.level}"
            for sample, result in zip(samples, scores, strict=True)
            if sample.level and result.level and sample.level != result.level
        ],
        "duplicates": [[images.samples[nodule].id for nodule in pair] for pair in images.lookalikes],
        "left_out": [*dataset.notes, *images.left_out],
    }
