"""Rows of a CSV, TSV or xlsx file as people save it: any usual separator, blank rows, a title above the header."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from engine.errors import UserError, first_line

MOST_BYTES = 200 * 2**20
MOST_SHEET_ROWS, MOST_CELLS = 2**20, 5_000_000
_FENCE = re.compile(r"^```\w*[ \t]*$", re.MULTILINE)  # around a table that was copied from Markdown
_SEPARATORS = ",;\t|"
_HEADER_SEARCH_ROWS = 50
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})"')

Row = tuple[int, list[str]]
Reading = Callable[[list[str] | None], Iterator[Row]]  # given where to note faults


def read_rows(path: Path, header_score: Callable[[list[str]], int], faults: list[str] | None = None) -> Iterator[Row]:
    """Numbered rows, from the one that looks most like the header under any separator, or on any sheet.

    A line with a stray quote is left out and noted in `faults`. Without that, it raises.
    """
    _check_size(path.stat().st_size)
    if path.suffix.lower() in (".xls", ".ods"):
        raise UserError("this kind of spreadsheet cannot be read; save it as .xlsx or CSV")
    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    readings = _sheets(path) if is_workbook else _splittings(path)
    headers = []
    for reading in readings:
        scores = [header_score(cells) for _, cells in islice(reading([]), _HEADER_SEARCH_ROWS)]
        if scores:
            headers.append((max(scores), scores.index(max(scores)), reading))
    if not headers:
        raise UserError("the table is empty")
    best, start, reading = max(headers, key=lambda header: header[0])
    if is_workbook and best and sum(score == best for score, _, _ in headers) > 1:
        raise UserError("more than one sheet looks like the label table; keep one, or join them")
    return islice(reading(faults), start, None)


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise UserError(f"the table is over the limit of {MOST_BYTES // 2**20} MB")


def _check_extent(rows: int, cells: int) -> None:
    """A tiny workbook can name a distant cell, and all the blanks up to it are then read."""
    if rows > MOST_SHEET_ROWS or cells > MOST_CELLS:
        raise UserError(f"it is over the limit of {MOST_SHEET_ROWS} rows or {MOST_CELLS} cells; save it as CSV")


def _filled(rows: Iterable[Iterable[object]]) -> Iterator[Row]:
    for number, cells in enumerate(rows, 1):
        if any(texts := ["" if cell is None else str(cell).strip() for cell in cells]):
            yield number, texts


def _splittings(path: Path) -> Sequence[Reading]:
    try:
        text = _FENCE.sub("", path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError('this is not UTF-8 text; save it as "CSV UTF-8" or .xlsx') from None
    return [partial(_split, text, separator) for separator in _SEPARATORS]


def _split(text: str, separator: str, faults: list[str] | None) -> Iterator[Row]:
    return _filled(_records(io.StringIO(text).readlines(), separator, faults))


def _records(lines: list[str], separator: str, faults: list[str] | None) -> Iterator[list[str]]:
    """An unclosed quote swallows the lines after it, so reading starts again on the next one."""
    done = 0
    while done < len(lines):
        start, rest = done, map(lines.__getitem__, range(done, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                done = start + reader.line_num
                yield cells
        except csv.Error as error:
            done += 1
            if faults is None:
                raise UserError(f"line {done} has a stray or unclosed quote ({error})") from None
            faults.append(f"line {done} has a stray or unclosed quote ({error})")
            yield []


def _sheets(path: Path) -> Sequence[Reading]:
    from openpyxl import load_workbook  # slow to import, and most tables are text

    try:
        sheets, cells = [], 0
        with zipfile.ZipFile(path) as archive, path.open("rb") as file:
            _check_size(sum(member.file_size for member in archive.infolist()))
            for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs write a wrong extent, which would cut rows off
                rows: list[list[object]] = []
                for row in sheet.iter_rows(values_only=True):
                    rows.append(list(row))
                    _check_extent(len(rows), cells := cells + len(row))
                _fill_merged(rows, archive.read(sheet._worksheet_path))
                sheets.append(list(_filled(rows)))
    except UserError:
        raise
    except Exception as error:  # zip, XML and openpyxl each have their own
        raise UserError(f"the workbook is damaged, or is not .xlsx ({first_line(error)})") from error
    return [partial(_sheet_rows, rows) for rows in sheets]


def _sheet_rows(rows: list[Row], _faults: list[str] | None) -> Iterator[Row]:
    return iter(rows)


def _fill_merged(rows: list[list[object]], sheet_xml: bytes) -> None:
    """A cell that is merged down belongs to each of its rows. openpyxl's quick reader does not list merges."""
    from openpyxl.utils import column_index_from_string

    filled = 0
    for letters, first, last in _MERGED.findall(sheet_xml):
        column = column_index_from_string(letters.decode()) - 1
        merged = rows[int(first) - 1 : int(last)]
        _check_extent(len(rows), filled := filled + len(merged) * (column + 1))
        if merged and column < len(merged[0]):
            for row in merged[1:]:
                if any(cell is not None for cell in row):
                    row += [None] * (column + 1 - len(row))
                    row[column] = merged[0][column]
