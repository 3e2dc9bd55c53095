"""The sightings of one nodule, lobe or node, merged into one proposal."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from engine.assembly.calipers import length_px
from engine.assembly.records import Axis, Conflict, ImageReading, ProposedSize, ProposedView, Source, Structure
from engine.assembly.sightings import Sighting
from engine.imaging.geometry import Box, Plane

_TWIN_LEVELS, _TWIN_SHARE = 3, 0.8  # twins' thumbnails differ only under the calipers and the writing


def is_repeat(one: float, other: float) -> bool:
    """As close as two measurements of one diameter come."""
    return abs(one - other) <= max(1.0, 0.05 * max(one, other))


def merged(group: Sequence[Sighting], readings: Mapping[str, ImageReading]) -> Structure:
    conflicts = [conflict for each in group for conflict in each.place.conflicts]
    images = tuple(dict.fromkeys(each.image for each in group if each.image is not None))

    def agreed(field: str, among: Sequence[Sighting] = group) -> Any:
        values = list(dict.fromkeys(value for each in among if (value := getattr(each.label, field))))
        if len(values) > 1:
            message = f"Its images give more than one {field}: {' and '.join(map(str, values))}."
            conflicts.append(Conflict(about=field, message=message, images=images))
        return values[0] if len(values) == 1 else None

    sided = [each for each in group if each.place.side_source in (Source.LABEL, Source.REPORT)]
    sided = sided or [each for each in group if each.label.side]
    side, pole, number, level = agreed("side", sided), agreed("pole"), agreed("number"), agreed("level")
    sizes = {axis: size for axis in Axis if (size := _size(axis, group, conflicts))}
    views = [_best_view(plane, group, readings, sizes.get(Axis.DEPTH)) for plane in (*Plane, None)]
    return Structure(
        side=side,
        side_source=sided[0].place.side_source if side else None,
        pole=pole,
        number=number,
        level=level,
        sizes=sizes,
        other_sizes=tuple(
            size
            for each in group
            for size in each.sizes
            if size.axis in sizes and size.caliper and size.caliper != sizes[size.axis].caliper
        ),
        views=tuple(filter(None, views)),
        images=tuple(dict.fromkeys([*images, *(view.image for view in views if view)])),
        conflicts=tuple(dict.fromkeys(conflicts)),
    )


def _size(axis: Axis, group: Sequence[Sighting], conflicts: list[Conflict]) -> ProposedSize | None:
    """The longest of a diameter's repeats, or nothing where its sources disagree."""
    offered = [size for each in group for size in each.sizes if size.axis is axis]
    disputes = [(each.label.plane, dispute) for each in group for dispute in each.disputes if dispute.about == axis]
    conflicts += [dispute for _, dispute in disputes]
    reported = [size for size in offered if size.source is Source.REPORT]
    seen = [size for size in offered if size.source is not Source.REPORT]
    # The depth belongs to the transverse view, where the shape is judged.
    doubted = {plane for plane, _ in disputes}
    transverse = [size for size in seen if size.plane is Plane.TRANSVERSE]
    if Plane.TRANSVERSE in doubted or (doubted and not transverse):
        return None
    rivals = transverse or seen or reported
    if not rivals:
        return None
    best = max(rivals, key=lambda size: (size.checked, size.mm))
    if not all(is_repeat(best.mm, size.mm) for size in rivals):
        conflicts.append(_disagreement(axis, "was measured as", rivals))
        return None
    if not seen or not reported:
        return best
    if any(abs(size.mm - each.mm) <= _precision(size) for size in seen for each in reported):
        return best
    conflicts.append(_disagreement(axis, "differs between the image and the scanner's report:", [best, *reported]))
    return None


def _precision(size: ProposedSize) -> float:
    """A report keeps more decimals than the screen shows."""
    if size.source is Source.CALIPERS:
        return 0.3
    return 0.51 if size.mm.is_integer() else 0.11


def _disagreement(axis: Axis, verb: str, sizes: Sequence[ProposedSize]) -> Conflict:
    choices = tuple(dict.fromkeys(size.mm for size in sizes))
    return Conflict(
        about=axis,
        message=f"The {axis} {verb} {' and '.join(f'{mm:g}' for mm in choices)} mm.",
        images=tuple(dict.fromkeys(size.image for size in sizes if size.image is not None)),
        choices_mm=choices,
    )


def _best_view(
    plane: Plane | None, group: Sequence[Sighting], readings: Mapping[str, ImageReading], depth: ProposedSize | None
) -> ProposedView | None:
    shown = [each for each in group if each.view and each.view.plane is plane]
    if not shown:
        return None
    best = max(shown, key=lambda each: (each.diameters, each.order))
    assert best.view
    if not best.diameters:
        return best.view
    view, measured = best.view, readings[best.view.image]
    if best.diameters == 1 and depth and not best.found:
        view = view.model_copy(update={"box": _as_deep_as(depth, view.box, best, measured)})
    # Calipers mislead a model, so the same frame without them serves better.
    for _, (image, reading) in sorted(enumerate(readings.items()), key=lambda each: abs(each[0] - best.order)):
        if not any(pane.marked for pane in reading.panes) and _are_twins(measured, reading):
            return view.model_copy(update={"image": image, "frame": reading.frame})
    return view


def _as_deep_as(depth: ProposedSize, box: Box, sighting: Sighting, reading: ImageReading) -> Box:
    """One diameter gives no height for a box, so it takes the depth from the other plane."""
    for size in sighting.sizes:
        if size.caliper and size.axis is not Axis.DEPTH:
            height = depth.mm * length_px(size.caliper, reading.pixel_aspect) / size.mm / reading.pixel_aspect
            reach, middle = max(height, abs(size.caliper[3] - size.caliper[1])) / 2, box.centre[1]
            box = box._replace(y0=max(round(middle - reach), 0), y1=min(round(middle + reach), reading.rows))
    return box


def _are_twins(one: ImageReading, other: ImageReading) -> bool:
    if (one.cols, one.rows, len(one.panes)) != (other.cols, other.rows, len(other.panes)):
        return False
    for mine, theirs in zip(one.panes, other.panes, strict=True):
        if mine.label.side and theirs.label.side and mine.label.side != theirs.label.side:
            return False
    first, second = (np.frombuffer(bytes.fromhex(each.thumbnail), np.uint8).astype(int) for each in (one, other))
    lit = np.maximum(first, second) > 20
    return bool(lit.any() and np.mean(np.abs(first - second)[lit] < _TWIN_LEVELS) >= _TWIN_SHARE)
