"""A label table's rows as samples. Rows that are not nodules, such as totals and units, are passed over."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from engine.data.layout import Layout
from engine.data.preview import Preview, Question
from engine.data.sample import Sample, View, one_each
from engine.data.sheets import Row as SheetRow
from engine.data.sheets import read_rows
from engine.data.table.cells import is_blank
from engine.data.table.columns import header_score
from engine.data.table.labels import Row, Table
from engine.data.table.views import ViewReader
from engine.errors import Problems, UserError, located
from engine.tirads import Feature
from engine.tirads.spelling import squash

_UNIT_WORD = re.compile(r"(in)?([cm]m|(centi|milli)met(er|re)s?|px|pixels?|years?|ml|points|pts|text|units?|none|)")
_SUMMARY = re.compile(r"((grand |sub ?)?totals?|sum|mean|average|median|count|合计|总计)([ :(].*)?|n ?= ?\d+")
_ROWS_SHOWN = 10


def read_table(
    path: Path,
    layout: Layout | None = None,
    required: Iterable[str] = (),
    problems: Problems | None = None,
    *,
    for_scoring: bool = False,
) -> list[Sample]:
    """Bad rows are left out and noted in `problems`. Without that, they raise.

    `for_scoring` reads only the id, features and size, and opens no other file.
    """
    preview = Preview(problems or Problems())
    samples = table_samples(path, layout or Layout(), preview, required, for_scoring=for_scoring)
    if problems is None:
        preview.problems.raise_any()
    return samples


def table_samples(
    path: Path, layout: Layout, preview: Preview, required: Iterable[str] = (), *, for_scoring: bool = False
) -> list[Sample]:
    preview.kind = "table"
    with located(path):
        table, rows = _open(path, layout, preview)
        has_images = any(column.endswith("_image") for column in table.positions)
        for column in (*required,) if has_images else ("id", *required):
            if not {column, f"{column}_points"} & set(table.positions):
                raise UserError(f"the header has no column named {column}; say which with --column {column}=HEADING")
    views = None if for_scoring else ViewReader(table, path.parent)
    samples: list[Sample] = []
    ids: set[str] = set()
    for (number, cells), name in zip(rows, _ids(table), strict=True):
        with preview.problems.noted(origin := f"{path}: row {number}"):
            if any(cells[len(table.header) :]):
                raise UserError("it has more cells than the header; put quotes around a value with a separator")
            if not name or name in ids:
                raise UserError(f"the id {name!r} is used twice" if name else "the id is blank")
            ids.add(name)
            row = Row(table, cells, origin)
            nodules: Sequence[tuple[View, ...]] = (
                views.nodules(row, every="id" not in table.positions) if views else [()]
            )
            sample = row.labelled(name) if views else row.scored(name)
            preview.problems.found += row.faults
            if not row.faults:
                samples += one_each(sample, nodules)
    if reason := preview.questions.get(Question.CLASSES):
        # A mask that shows only the gland would pass for a nodule, so no row can be trusted.
        raise UserError(next(fault for fault in preview.faults if reason in fault))
    return _with_patients_carried_down(samples)


def _open(path: Path, layout: Layout, preview: Preview) -> tuple[Table, list[SheetRow]]:
    unreadable: list[str] = []
    (_, header), *rows = read_rows(path, lambda cells: header_score(layout, cells), unreadable)
    preview.problems.found += [f"{path}: {fault}" for fault in unreadable]
    rows = [row for row in rows if row[1] != header]
    units = rows.pop(0)[1] if rows and _gives_units(rows[0][1], header) else []
    preview.headings, preview.first_rows = header, [cells for _, cells in rows[:_ROWS_SHOWN]]
    table = Table(header, [cells for _, cells in rows], layout, preview, units)
    if summaries := {number for number, cells in rows if _is_summary(table, cells)}:
        preview.notes += [
            f"{path}: row {number} sums up the others, and was passed over" for number in sorted(summaries)
        ]
        rows = [row for row in rows if row[0] not in summaries]
        table = Table(header, [cells for _, cells in rows], layout, preview, units)
    return table, rows


def _gives_units(cells: list[str], header: list[str]) -> bool:
    """A heading that is merged down into this row repeats in it."""
    words = [
        squash(cell) for cell, heading in zip(cells, header, strict=False) if cell != heading and not is_blank(cell)
    ]
    return any(word not in ("", "none") for word in words) and all(map(_UNIT_WORD.fullmatch, words))


def _is_summary(table: Table, cells: list[str]) -> bool:
    """Its first cell says so, and it names no image and describes no feature in words."""
    first = next(filter(None, cells))
    own = (column for column in table.positions if column in tuple(Feature) or column.endswith("_image"))
    words = (text for column in own if (text := table.text(column, cells)) != first and re.search(r"[^\W\d]", text))
    return bool(_SUMMARY.fullmatch(first.lower())) and not any(words)


def _ids(table: Table) -> Iterator[str]:
    """A table with no id column is a table of images, and each row is named for its image."""
    if "id" in table.positions:
        yield from (table.text("id", cells, "-") for cells in table.rows)
        return
    columns = [column for column in table.positions if column.endswith("_image")]
    texts = (next(filter(None, (table.text(column, cells) for column in columns)), "") for cells in table.rows)
    images = [PurePosixPath(text.replace("\\", "/")) for text in texts]
    stems, rows = Counter(image.stem for image in set(images)), Counter(images)
    so_far: Counter[PurePosixPath] = Counter()
    for image in images:
        so_far[image] += 1
        name = image.stem if stems[image.stem] == 1 else str(image)
        yield f"{name}#{so_far[image]}" if name and rows[image] > 1 else name


def _with_patients_carried_down(samples: list[Sample]) -> list[Sample]:
    """Saved as text, a merged cell fills only its first row. The id shows where that has happened: P1, then P1-2."""
    above = ""
    for place, sample in enumerate(samples):
        if not sample.patient and above and re.match(rf"{re.escape(above)}[\W_]", sample.id):
            samples[place] = replace(sample, patient=above)
        above = samples[place].patient
    return samples
