"""Rows of a CSV or TSV file as people save it: any usual separator, blank rows, a title above the header."""

import csv
import io
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from engine.errors import UserError

MOST_BYTES = 200 * 2**20
_SEPARATORS = ",;\t|"
_HEADER_SEARCH_ROWS = 50

Row = tuple[int, list[str]]


def read_rows(path: Path, header_score: Callable[[list[str]], int]) -> Iterator[Row]:
    """Numbered rows, starting from the one that looks most like the header."""
    if path.stat().st_size > MOST_BYTES:
        raise UserError(f"the table is over the limit of {MOST_BYTES // 2**20} MB")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError('this is not UTF-8 text; save it as "CSV UTF-8"') from None
    candidates = [
        (header_score(cells), -index, separator)
        for separator in _SEPARATORS
        for index, (_, cells) in enumerate(islice(_split(text, separator, strict=False), _HEADER_SEARCH_ROWS))
    ]
    if not candidates:
        raise UserError("the table is empty")
    _, negated_index, separator = max(candidates, key=lambda candidate: candidate[:2])
    return islice(_split(text, separator, strict=True), -negated_index, None)


def _split(text: str, separator: str, *, strict: bool) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        for number, cells in enumerate(reader, 1):
            if any(stripped := [cell.strip() for cell in cells]):
                yield number, stripped
    except csv.Error as error:
        if strict:
            raise UserError(f"line {reader.line_num} has a stray or unclosed quote ({error})") from None
