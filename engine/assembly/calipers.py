"""Crosses paired into calipers, and each pair checked against the read-outs."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from engine.assembly.marks import Mark
from engine.assembly.network import Floats
from engine.assembly.records import Caliper, Measurement
from engine.assembly.text.readouts import Readout
from engine.imaging.scan import Scan

FAINT_MARK = 0.1  # a mark less likely than _CLEAR_MARK counts only where other evidence needs it
_CLEAR_MARK = 0.5
_MOST_MARKS, _MOST_READOUTS, _WAYS_WEIGHED = 10, 12, 40
_SLACK_PX = 1.6  # a scanner draws each cross at the nearest pixel
_SHORTEST_PX = 7
_PLAUSIBLE_SCREEN_MM = (12, 200)  # an image's height

# Evidence for a way of pairing. What is seen outweighs the read-outs, or a wrong one could pick its own calipers.
_PAIR, _FAINT_PAIR, _JOINED, _CROSSING = 1.0, -0.8, 3.0, 2.0
_AGREES, _AGREES_UNSCALED, _OTHER_GLYPH, _OTHER_COLOUR = 1.5, 0.5, -1.9, -0.6
_CLEAR_LEAD = 0.45


class _Pair(NamedTuple):
    caliper: Caliper
    px: float  # in widths of a pixel
    mm: float | None
    evidence: float


Matches = dict[int, tuple[int, float]]  # for a pair's index: its read-out's index, and the value that agrees


def length_px(caliper: Caliper, pixel_aspect: float) -> float:
    return math.hypot(caliper[2] - caliper[0], (caliper[3] - caliper[1]) * pixel_aspect)


def scale_range(mm: float, step_mm: float, px: float) -> tuple[float, float]:
    """The millimetres a pixel at which a read-out agrees with its calipers."""
    return (mm - step_mm / 2) / (px + _SLACK_PX), (mm + step_mm / 2) / (px - _SLACK_PX)


def measure(
    marks: Sequence[Mark], readouts: Sequence[Readout], ink: Floats, scan: Scan, seam: int | None = None
) -> list[Measurement]:
    """Every pair of calipers, and every read-out. No pair crosses the seam of a split screen."""
    marks, readouts = marks[:_MOST_MARKS], sorted(readouts, key=lambda each: not each.certain)[:_MOST_READOUTS]
    possible = {
        (first, second): pair
        for (first, one), (second, other) in itertools.combinations(enumerate(marks), 2)
        if seam is None or (one.x < seam) == (other.x < seam)
        if (pair := _pair(one, other, ink, scan)).px >= _SHORTEST_PX
    }
    scaled = bool(scan.scale.regions)
    ways = sorted(((_seen(way), way) for way in _pairings(tuple(range(len(marks))), possible)), key=lambda e: -e[0])
    weighed = []
    for seen, way in ways[:_WAYS_WEIGHED]:
        matches = _match_by_scale(way, readouts) if scaled else _match_by_ratio(way, readouts, scan.rows)
        weighed.append((seen + len(matches) * (_AGREES if scaled else _AGREES_UNSCALED), way, matches))
    weighed.sort(key=lambda each: -each[0])
    best, pairs, matches = weighed[0]
    rivals = [way for weight, way, _ in weighed[1:] if weight > best - _CLEAR_LEAD]
    certain = [all(pair in way for way in rivals) for pair in pairs]
    return _measurements(pairs, certain, readouts, matches, scaled)


def _measurements(
    pairs: list[_Pair], certain: list[bool], readouts: Sequence[Readout], matches: Matches, scaled: bool
) -> list[Measurement]:
    matches = {index: match for index, match in matches.items() if certain[index]}
    taken = {index for index, _ in matches.values()}
    spare = [readout for index, readout in enumerate(readouts) if index not in taken and readout.certain]
    lone = [index for index in range(len(pairs)) if index not in matches and certain[index]]
    measurements = []
    for index, pair in enumerate(pairs):
        mm = round(pair.mm, 2) if pair.mm and certain[index] else None
        said: dict[str, Any] = {}
        if index in matches:
            readout = readouts[matches[index][0]]
            said = _said(readout, matches[index][1]) | {"checked": scaled or len(matches) > 1}
        elif index in lone and spare and (mm or len(spare) == len(lone)):
            # They disagree. The nearest in size is shown beside it, or without a scale the one of the same rank.
            rank = sum(pairs[other].px < pair.px for other in lone)
            spare.sort(key=lambda each: abs(each.choices_mm[-1] - (mm or 0)))
            readout = spare.pop(0 if mm else rank)
            lone.remove(index)
            said = _said(readout, readout.choices_mm[-1]) | {"disputed": True}
        measurements.append(Measurement(caliper=pair.caliper, caliper_mm=mm, **said))
    return measurements + [
        Measurement(**_said(each, each.choices_mm[0])) for each in spare if len(each.choices_mm) == 1
    ]


def _said(readout: Readout, mm: float) -> dict[str, Any]:
    return {"readout_mm": mm, "step_mm": readout.step_mm, "name": readout.name}


def _pair(one: Mark, other: Mark, ink: Floats, scan: Scan) -> _Pair:
    (x0, y0), (x1, y1) = sorted((one[:2], other[:2]))
    caliper = x0, y0, x1, y1
    evidence = _PAIR if min(one.chance, other.chance) >= _CLEAR_MARK else _FAINT_PAIR
    evidence += _JOINED * _is_joined(caliper, ink) + _OTHER_GLYPH * (one.slanted != other.slanted)
    evidence += _OTHER_COLOUR * (math.dist(one.tint, other.tint) > 70) + 0.6 * (one.chance + other.chance - 2)
    return _Pair(caliper, length_px(caliper, scan.pixel_aspect), scan.scale.length((x0, y0), (x1, y1)), evidence)


def _is_joined(caliper: Caliper, ink: Floats) -> bool:
    """Whether dots or dashes run all the way from one cross to the other."""
    start, end = np.array(caliper[:2]) - 0.5, np.array(caliper[2:]) - 0.5
    if (length := math.dist(start, end)) < 40:
        return False
    along = (end - start) / length
    steps, offsets = np.arange(10, length - 10)[:, None, None], np.array([-4, -1, 0, 1, 4])[:, None]
    x, y = np.moveaxis(start + steps * along + offsets * (along[::-1] * (1, -1)), 2, 0)
    strip = ndimage.map_coordinates(ink, [y, x], order=0, mode="nearest")
    line = strip[:, 1:4].max(axis=1)
    dots = (line > 150) & (line - strip[:, [0, 4]].max(axis=1) > 45)
    stretches = np.array_split(dots, max(3, round(len(dots) / 22)))
    return bool(np.mean([stretch.any() for stretch in stretches]) > 0.8)


def _pairings(free: tuple[int, ...], possible: dict[tuple[int, int], _Pair]) -> Iterator[list[_Pair]]:
    """Every way to pair some of the marks."""
    if len(free) < 2:
        yield []
        return
    first, *rest = free
    yield from _pairings(tuple(rest), possible)
    for second in rest:
        if pair := possible.get((first, second)):
            for others in _pairings(tuple(each for each in rest if each != second), possible):
                yield [pair, *others]


def _seen(way: list[_Pair]) -> float:
    crossing = {pair for two in itertools.combinations(way, 2) if cross(two[0].caliper, two[1].caliper) for pair in two}
    return sum(pair.evidence for pair in way) + _CROSSING * (len(crossing) // 2)


def cross(one: Caliper, other: Caliper) -> bool:
    """As two diameters of one thing do: well inside both, and nearer square than parallel."""
    ax, ay, bx, by = one[2] - one[0], one[3] - one[1], other[2] - other[0], other[3] - other[1]
    area = ax * by - ay * bx
    if abs(area) < 0.7 * math.hypot(ax, ay) * math.hypot(bx, by):
        return False
    dx, dy = other[0] - one[0], other[1] - one[1]
    return 0.08 < (dx * by - dy * bx) / area < 0.92 and 0.08 < (dx * ay - dy * ax) / area < 0.92


def _match_by_scale(way: list[_Pair], readouts: Sequence[Readout]) -> Matches:
    return _match([pair.mm / pair.px if pair.mm else None for pair in way], way, readouts)


def _match(scales: Sequence[float | None], way: list[_Pair], readouts: Sequence[Readout]) -> Matches:
    """Each pair with a read-out that agrees at its scale: the closest first, and a measurement before a setting."""
    agreeing = []
    for (index, pair), (place, readout) in itertools.product(enumerate(way), enumerate(readouts)):
        for mm in readout.choices_mm:
            low, high = scale_range(mm, readout.step_mm, pair.px)
            if (scale := scales[index]) and low <= scale <= high:
                agreeing.append((not readout.certain, abs(mm - scale * pair.px), index, place, mm))
    matches: Matches = {}
    for *_, index, place, mm in sorted(agreeing):
        if index not in matches and all(place != taken for taken, _ in matches.values()):
            matches[index] = place, mm
    return matches


def _match_by_ratio(way: list[_Pair], readouts: Sequence[Readout], rows: int) -> Matches:
    """With no scale, read-outs vouch for each other: two or more must be in proportion to their calipers."""
    usable = [each if each.certain else each._replace(choices_mm=()) for each in readouts]
    count = sum(each.certain for each in readouts)
    low, high = (mm / rows for mm in _PLAUSIBLE_SCREEN_MM)
    options = [(pair, each.step_mm, mm) for pair in way for each in usable for mm in each.choices_mm]
    ranges = [scale_range(mm, step, pair.px) for pair, step, mm in options if low < mm / pair.px < high]
    if count == len(way) == 1:
        return _match([sum(ranges[0]) / 2], way, usable) if len(ranges) == 1 else {}
    shared = [
        (max(a[0], b[0]) + min(a[1], b[1])) / 2
        for a, b in itertools.combinations(ranges, 2)
        if a[0] < b[1] and b[0] < a[1]
    ]
    best = max((_match([scale] * len(way), way, usable) for scale in shared), key=len, default={})
    # Among many read-outs and pairs, two would be in proportion by chance.
    return best if len(best) >= max(2, max(count, len(way)) - 1) else {}
