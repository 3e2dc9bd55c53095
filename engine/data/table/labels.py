"""A row's labels: its features, level, size and outcome. Sizes and boxes are judged by their whole column."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from statistics import median_low
from typing import TypeVar

from engine.data.layout import Layout, Unit
from engine.data.outcome import Outcome
from engine.data.preview import Preview, Question
from engine.data.sample import Sample
from engine.data.table.cells import from_spreadsheet, is_blank, outcome_under, size_numbers, ticked
from engine.data.table.columns import focus_of, match_columns
from engine.errors import UserError
from engine.tirads import DESCRIPTORS, NO_FOCI, Feature, Findings, Size
from engine.tirads.spelling import Numbers, parse_feature, parse_level, parse_location, squash

Value = TypeVar("Value")

_UNITS = {
    Unit.MM: re.compile(r"(?<![a-z])mm(?![a-z])|(size|diameter)mm|millimet|毫米"),
    Unit.CM: re.compile(r"(?<![a-z])cm(?![a-z])|(size|diameter)cm|centimet|厘米"),
}
_MOST_UNREAD = 50


def unit_in(text: str) -> Unit | None:
    units = [unit for unit, pattern in _UNITS.items() if pattern.search(text.lower())]
    return units[0] if len(units) == 1 else None


class Table:
    """A header and its rows, with our columns found in them."""

    def __init__(
        self, header: list[str], rows: Sequence[list[str]], layout: Layout, preview: Preview, units: Sequence[str] = ()
    ) -> None:
        """`units` is the row under the header that gives them, if there is one."""
        self.header, self.rows, self.layout, self.preview, self._units = header, rows, layout, preview, units
        self.positions = match_columns(layout, header, rows)
        preview.matched = {column: self.headings(column) for column in self.positions}
        # A Bethesda category, or three diameters, say more than the one value that is read from them.
        self._own = [
            place
            for place, heading in enumerate(header)
            if heading and not any(self._consumes(column, place) for column in self.positions)
        ]

    def _consumes(self, column: str, place: int) -> bool:
        says_more = squash(self.header[place]) != column if column == "outcome" else False
        says_more |= column == "size_mm" and len(self.positions[column]) > 1
        return place in self.positions[column] and not says_more

    def headings(self, column: str) -> tuple[str, ...]:
        return tuple(self.header[place] for place in self.positions.get(column, ()))

    def parts(self, column: str, cells: list[str]) -> list[tuple[int, str]]:
        """A row's filled cells for one of our columns, in our words, each with its place."""
        texts = ((place, cells[place]) for place in self.positions.get(column, ()) if place < len(cells))
        ours = [(place, self.layout.translated(column, from_spreadsheet(text))) for place, text in texts if text]
        if not any(text for _, text in ours) and column in self.positions:
            ours = [(self.positions[column][0], self.layout.translated(column, ""))]
        return [(place, text) for place, text in ours if text and (column == "id" or not is_blank(text))]

    def text(self, column: str, cells: list[str], joiner: str = " ") -> str:
        return joiner.join(text for _, text in self.parts(column, cells))

    def extra(self, cells: list[str]) -> dict[str, str]:
        extra: dict[str, str] = {}
        for place in self._own:
            heading = from_spreadsheet(self.header[place])
            repeat = self.header[:place].count(self.header[place])
            if place < len(cells) and cells[place]:
                extra[f"{heading} ({repeat + 1})" if repeat else heading] = from_spreadsheet(cells[place])
        return extra

    @cached_property
    def size_units(self) -> dict[int, Unit | str]:
        """For each column of sizes, the unit of its bare numbers, or why that is in doubt."""
        return {place: self._size_unit(place) for place in self.positions["size_mm"]}

    def _bare_sizes(self, unit: Unit | None) -> list[float]:
        """Each row's largest number that has no unit, in the columns whose headings give this one."""
        largest = []
        for cells in self.rows:
            with suppress(UserError):
                parts = self.parts("size_mm", cells)
                typed = [size_numbers(text) for place, text in parts if unit_in(self.header[place]) is unit]
                bare = [number.value for each in typed if not any(number.unit for number in each) for number in each]
                largest += [float(max(bare))] if bare else []
        return largest

    def _size_unit(self, place: int) -> Unit | str:
        heading = self.header[place]
        sizes = self._bare_sizes(unit_in(heading))
        usual = median_low(sizes or [0])
        stated = unit_in(self._units[place] if place < len(self._units) else "") or unit_in(heading)
        doubt = ""
        if self.layout.unit:
            stated = self.layout.unit
        elif stated and unit_in(heading) not in (stated, None):
            doubt = f"{heading!r} has {stated} under it"
        elif stated is Unit.CM and usual >= 10:
            doubt = f"{heading!r} says centimetres, but a usual size under it is {usual:g}"
        elif stated is Unit.MM and len(sizes) >= 3 and max(sizes) < 7 and usual < 4:
            doubt = f"{heading!r} says millimetres, but no size under it is over {max(sizes):g}"
        elif not stated and usual < 10:
            doubt = f"{heading!r} names no unit, and sizes such as {usual:g} could be centimetres or millimetres"
        if doubt:
            return f"{doubt}; say which with --unit cm or --unit mm"
        self.preview.unit = stated or Unit.MM
        return self.preview.unit


class Row:
    """One row of a table. Each cell that cannot be read adds to `faults`."""

    def __init__(self, table: Table, cells: list[str], origin: str) -> None:
        self.table, self.cells, self.origin = table, cells, origin
        self.faults: list[str] = []

    def read(self, column: str, parse: Callable[[str], Value]) -> Value | None:
        text = self.table.text(column, self.cells)
        return self._noting(column, partial(parse, text)) if text else None

    def _noting(self, column: str, read: Callable[[], Value]) -> Value | None:
        try:
            return read()
        except UserError as error:
            self.faults.append(f"{self.origin}: {column}: {error}")
            if column in (*Feature, "outcome", "level", "location"):
                words = self.table.preview.unread.setdefault(str(column), [])
                fresh = [text for _, text in self.table.parts(column, self.cells) if text not in words]
                words += [text for text in fresh if repr(text) in str(error)][: _MOST_UNREAD - len(words)]
            return None

    def scored(self, name: str) -> Sample:
        """Only what a risk system needs, so that nothing else can stop a row from being scored."""
        features = (self._noting(feature, partial(self._feature, feature)) for feature in Feature)
        findings, size = Findings(*features), self._noting("size_mm", self._size)
        return Sample(name, (), self.origin, findings=findings, size=size, extra=self.table.extra(self.cells))

    def labelled(self, name: str) -> Sample:
        scored = self.scored(name)
        return Sample(
            name,
            (),
            self.origin,
            patient=self.read("patient", str) or "",
            findings=scored.findings,
            location=self.read("location", parse_location),
            level=self.read("level", parse_level),
            size=scored.size,
            outcome=self._noting("outcome", self._outcome),
            extra=scored.extra,
        )

    def _feature(self, feature: Feature) -> str | None:
        """From its words, or else from a column of its points."""
        points = self.table.text(f"{feature}_points", self.cells)
        try:
            value = self._described(feature)
        except UserError:
            if not points:
                raise
            value = None
        if value is None:
            return parse_feature(feature, points, Numbers.POINTS) if points else None
        if points.isdecimal() and int(points) != (due := DESCRIPTORS[feature][value].points):
            self.table.preview.notes.append(f"{self.origin}: {feature}: {value} has {due} points, not {points}")
        return value

    def _described(self, feature: Feature) -> str | None:
        table, parts = self.table, self.table.parts(feature, self.cells)
        if not parts:
            return None
        if (
            feature is Feature.FOCI
            and len(table.positions[feature]) > 1
            and all(map(focus_of, table.headings(feature)))
        ):
            return self._ticked_foci(parts)
        text = "+".join(text for _, text in parts)
        if feature is Feature.SHAPE and "taller" in squash(table.header[parts[0][0]]) and ticked(text) is not None:
            return "taller_than_wide" if ticked(text) else "wider_than_tall"
        try:
            return parse_feature(feature, text, table.layout.numbers)
        except UserError as error:
            if "--numbers" in str(error) and not table.text(f"{feature}_points", self.cells):
                raise table.preview.ask(Question.NUMBERS, str(error)) from None
            raise

    def _ticked_foci(self, parts: list[tuple[int, str]]) -> str:
        kinds = []
        for place, text in parts:
            kind = focus_of(self.table.header[place]) or NO_FOCI
            present = ticked(text)
            if present is None and text not in (kind, str(DESCRIPTORS[Feature.FOCI][kind].points)):
                raise UserError(f"{text!r} under {self.table.header[place]!r} is not yes or no")
            if present is not False:
                kinds.append(kind)
        if NO_FOCI in kinds and len(kinds) > 1:
            kinds.remove(NO_FOCI)
            self.table.preview.notes.append(f"{self.origin}: foci: none is ticked too, and {'+'.join(kinds)} was kept")
        return parse_feature(Feature.FOCI, "+".join(kinds) or NO_FOCI)

    def _size(self) -> Size | None:
        """The largest, of one cell such as "12 x 8 x 15" or of several columns."""
        sizes = []
        for place, text in self.table.parts("size_mm", self.cells):
            numbers = size_numbers(text)
            units = [number.unit for number in numbers]
            if None in units and any(units[:-1]):
                raise UserError(f"in {text!r}, one number's unit is in doubt; give one unit, after the last")
            unit = units[-1] or self.table.size_units[place]
            if unit not in tuple(Unit):
                raise self.table.preview.ask(Question.UNIT, unit)
            sizes += [Size.parse(f"{number.value} {number.unit or unit}") for number in numbers]
        return max(sizes, default=None)

    def _outcome(self) -> Outcome | None:
        """From the first of its columns that settles it."""
        parts = self.table.parts("outcome", self.cells)
        return next(filter(None, (outcome_under(self.table.header[place], text) for place, text in parts)), None)
