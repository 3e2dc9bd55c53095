"""Which of a table's columns are ours: by the user's word, by our own headings, or by the field's usual ones."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from engine.data.formats.annotations import names_annotation
from engine.data.layout import KNOWN, VIEWS, BoxFormat, Layout
from engine.data.table.cells import is_blank, numbers_in, outcome_under, size_numbers, ticked
from engine.errors import UserError
from engine.tirads import Feature
from engine.tirads.spelling import parse_feature, parse_level, squash

Positions = dict[str, list[int]]

_OTHER_NAMES = {
    "id": ("nodule id",),
    "patient": ("patient id",),
    "trans_image": ("transverse image",),
    "trans_box": ("transverse box",),
    "long_image": ("longitudinal image",),
    "long_box": ("longitudinal box",),
    "margin": ("margins",),
    "foci": ("echogenic foci",),
}
_EXACT = {squash(name): column for column in KNOWN for name in (column, *_OTHER_NAMES.get(column, ()))}

# The patterns below are of squashed headings. "GS" is a gold standard.
_WHOSE = r"(reader|radiologist|consensus|gs|nodule|lesion|tumou?r|acr|us)?"
_IN_UNIT = r"(in)?([cm]m|(centi|milli)met(er|re)s)?"
_FEATURES = {
    Feature.COMPOSITION: "composition",
    Feature.ECHOGENICITY: "echogenicity",
    Feature.SHAPE: "(shape|tallerthanwide)",
    Feature.MARGIN: "margins?",
    Feature.FOCI: r"((echogenic)?foci|calcs|calcifications?)\d?",
}
_ID = r"case(id|no|number)?|(nodule|lesion|sample)(id|no|number)"
_PATIENT = r"patient(no|number)|mrn|subject(id)?|pt?id"
_IMAGE = r"(image|img|file)(name|path|file)?"
_SIZE = rf"{_WHOSE}((max|maximum|largest|longest)?(size|diameter)\d?|(max|maximum|largest)dimension){_IN_UNIT}"
_DIAMETERS = [rf"{_WHOSE}({name}){_IN_UNIT}" for name in ("length", "width", "depth|thickness|height|ap")]
_OUTCOMES = (  # the most certain first
    r"(is)?(cancer|malignant|malignancy)",
    r"(final|surgical)?(pathology|histology|histopathology|diagnosis)|label|class",
    r"bethesda(category|class)?|cytology",
)
_FOCUS_HEADINGS = {
    "none": r"no(echogenic)?foc",
    "comet_tail": "comet",
    "macro": "macrocalc",
    "peripheral": "peripheral|rimcalc",
    "punctate": "punctate|microcalc",
}
_WIDTH_HEIGHT = ("w|width", "h|height")
_BOX_PARTS = (
    (BoxFormat.CORNERS, ("xmin|x0|left|xtl", "ymin|y0|top|ytl", "xmax|x1|right|xbr", "ymax|y1|bottom|ybr")),
    (BoxFormat.CORNERS, ("x1", "y1", "x2", "y2")),
    (BoxFormat.CENTRE, ("cx|xc|xcent(er|re)|cent(er|re)x", "cy|yc|ycent(er|re)|cent(er|re)y", *_WIDTH_HEIGHT)),
    (BoxFormat.XYWH, ("x|xmin|x0|x1|left", "y|ymin|y0|y1|top", *_WIDTH_HEIGHT)),
)
_ROWS_JUDGED = 200


def exact_column(heading: str) -> str | None:
    return _EXACT.get(squash(heading))


def focus_of(heading: str) -> str | None:
    """The kind of focus that a column of ticks is for."""
    kinds = [kind for kind, pattern in _FOCUS_HEADINGS.items() if re.search(pattern, squash(heading))]
    return kinds[0] if len(kinds) == 1 else None


def box_format_of(headings: Sequence[str]) -> BoxFormat | None:
    """Where the headings say it."""
    names = [squash(heading) for heading in headings]
    if len(names) != 4:
        return BoxFormat.XYWH if "xywh" in names[0] else None
    for kind, parts in _BOX_PARTS:
        if all(re.search(rf"({part})(px)?$", name) for part, name in zip(parts, names, strict=True)):
            return kind
    return None


def header_score(layout: Layout, cells: list[str]) -> int:
    """A cell that is one of our headings counts for more than one that only may be."""
    mapped = {squash(heading) for headings in layout.columns.values() for heading in headings}
    usual = "|".join((_ID, _PATIENT, _IMAGE, _SIZE, *(_WHOSE + pattern for pattern in _FEATURES.values())))
    names = {squash(cell) for cell in cells}
    return sum(2 if name in _EXACT or name in mapped else bool(re.fullmatch(usual, name)) for name in names)


def match_columns(layout: Layout, header: list[str], rows: Sequence[list[str]]) -> Positions:
    names = [squash(heading) for heading in header]
    positions: Positions = {}
    for column, headings in layout.columns.items():
        for heading in headings:
            if (count := names.count(squash(heading))) != 1:
                raise UserError(
                    f"the header has {count or 'no'} columns named {heading!r}, which is mapped to {column}"
                )
        positions[column] = [names.index(squash(heading)) for heading in headings]
    claimed = {place for places in positions.values() for place in places}
    for place, name in enumerate(names):
        ours = _EXACT.get(name)
        if (
            ours
            and ours not in layout.columns
            and place not in claimed
            and positions.setdefault(ours, [place]) != [place]
        ):
            raise UserError(f"the header has two columns for {ours}")
    _UsualHeadings(header, rows, positions).add()
    return {column: places for column, places in positions.items() if places}


class _UsualHeadings:
    """Matches the columns that are left. One counts only if most of its cells fit; otherwise it is the user's own."""

    def __init__(self, header: list[str], rows: Sequence[list[str]], positions: Positions) -> None:
        self._header, self._rows, self._positions = header, rows, positions
        self._names = [squash(heading) for heading in header]

    def add(self) -> None:
        self._take("id", [place for place in self._named(_ID) if self._is_unique(place)][:1])
        self._take("patient", self._named(_PATIENT)[:1])
        self._add_views()
        self._add_features()
        self._take("level", self._named(r"acrtirads(level|category)?|tiradslevel", parse_level)[:1])
        diameters = [self._named(pattern, size_numbers)[:1] for pattern in _DIAMETERS]
        self._take("size_mm", self._named(_SIZE, size_numbers))
        self._take("size_mm", [place for (place,) in diameters] if all(diameters) else [])
        outcomes = [place for pattern in _OUTCOMES for place in self._named(pattern)]
        self._take(
            "outcome", [each for each in outcomes if self._fits(each, partial(outcome_under, self._header[each]))]
        )

    def _add_views(self) -> None:
        if not any(column.endswith("_image") for column in self._positions):
            self._take(
                "view1_image", self._named(_IMAGE, lambda text: re.search(r"\.[a-zA-Z]|[/\\]", text) or False)[:1]
            )
        views = [view for view in VIEWS if self._positions.get(f"{view}_image")]
        for view in views:
            prefix = f"({view})" + "?" * (len(views) == 1)
            whole = rf"{prefix}((bounding|b)?box(xywh|xyxy)?|xywh|(mask|annotation)(name|path|file)?)"
            boxes = self._named(whole, lambda text: len(numbers_in(text)) == 4 or names_annotation(text))
            self._take(f"{view}_box", boxes[:1])
            for _, parts in _BOX_PARTS:
                found = [self._named(rf"{prefix}(b?box)?({part})(px)?")[:1] for part in parts]
                self._take(f"{view}_box", [place for (place,) in found] if all(found) else [])

    def _add_features(self) -> None:
        ticks = [place for place in self._named(".*", _is_a_tick) if focus_of(self._header[place])]
        if len({focus_of(self._header[place]) for place in ticks}) == len(ticks) >= 3:
            self._take(Feature.FOCI, ticks)
        for feature, pattern in _FEATURES.items():
            named = self._named(_WHOSE + pattern)
            found = [
                place for place in named if self._fits(place, partial(_is_a_descriptor, feature, self._names[place]))
            ]
            self._take(feature, found if feature is Feature.FOCI or len(found) == 1 else [])
            points = self._named(_WHOSE + pattern.removesuffix(r"\d?").replace("calcs|", "") + "(pts|points)")
            self._take(f"{feature}_points", points if len(points) == 1 else [])

    def _take(self, column: str, places: list[int]) -> None:
        if places:
            self._positions.setdefault(str(column), places)

    def _named(self, pattern: str, parse: Callable[[str], object] | None = None) -> list[int]:
        taken = {place for places in self._positions.values() for place in places}
        named = (place for place, name in enumerate(self._names) if place not in taken and re.fullmatch(pattern, name))
        return [place for place in named if parse is None or self._fits(place, parse)]

    def _texts(self, place: int) -> Iterator[str]:
        return (cells[place] for cells in self._rows if place < len(cells) and not is_blank(cells[place]))

    def _is_unique(self, place: int) -> bool:
        return len(set(self._texts(place))) >= 0.9 * len(self._rows)

    def _fits(self, place: int, parse: Callable[[str], object]) -> bool:
        texts = [text for text, _ in zip(self._texts(place), range(_ROWS_JUDGED), strict=False)]
        return bool(texts) and 2 * sum(_understood(parse, texts)) >= len(texts)


def _understood(parse: Callable[[str], object], texts: Iterable[str]) -> Iterator[bool]:
    for text in texts:
        try:
            yield parse(text) is not False
        except UserError:
            yield False


def _is_a_tick(text: str) -> bool:
    return ticked(text) is not None or text in ("2", "3")  # or the focus's points


def _is_a_descriptor(feature: Feature, name: str, text: str) -> bool:
    if feature is Feature.SHAPE and ticked(text) is not None:
        return True
    if re.fullmatch(r"\d([.,]0+)?", text):
        return "calc" not in name  # a 1 under "Calcification" means yes, and does not say which kind
    return bool(parse_feature(feature, text))
