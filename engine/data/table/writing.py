"""Samples as a label table with our columns and words, followed by the user's own columns."""

import csv
import os
from collections.abc import Iterable
from pathlib import Path

from engine.data.layout import COLUMNS, KNOWN, UNPLACED
from engine.data.sample import Sample
from engine.data.table.cells import NO_NODULE, PREFIXES, for_spreadsheet, outline_text
from engine.data.table.columns import exact_column
from engine.errors import UserError


def write_table(path: Path, samples: Iterable[Sample]) -> None:
    rows = [_row(sample, path.parent) for sample in samples]
    used = dict.fromkeys([*COLUMNS, *(column for row in rows for column in row)])
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, sorted(used, key=lambda column: column not in KNOWN))
        writer.writeheader()
        writer.writerows(rows)


def _row(sample: Sample, folder: Path) -> dict[str, object]:
    row: dict[str, object] = {str(feature): value for feature, value in sample.findings.known().items()}
    row |= {"id": for_spreadsheet(sample.id), "patient": for_spreadsheet(sample.patient)}
    row |= {"location": sample.location, "level": sample.level}
    # With its unit, a small size cannot be taken for centimetres when it is read again.
    row["size_mm"] = f"{sample.size} mm" if sample.size and sample.size.reported_mm < 5 else sample.size
    if sample.outcome:
        row["outcome"] = sample.outcome
    unplaced = iter(UNPLACED)
    for view in sample.views:
        if not (prefix := PREFIXES[view.plane] if view.plane else next(unplaced, "")):
            raise UserError(f"{sample.origin}: a table holds at most {len(UNPLACED)} views of unknown plane")
        image = Path(os.path.relpath(view.image, folder)).as_posix()
        row |= {f"{prefix}_image": for_spreadsheet(image), f"{prefix}_box": NO_NODULE if view.no_nodule else view.box}
        if view.frame:
            row[f"{prefix}_frame"] = view.frame
        if view.outline:
            row[f"{prefix}_outline"] = for_spreadsheet(outline_text(view.outline))
    for heading, text in sample.extra.items():
        row[f"own {heading}" if exact_column(heading) else for_spreadsheet(heading)] = for_spreadsheet(text)
    return row
