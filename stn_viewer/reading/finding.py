"""One lesion or lobe as it appears in one study."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum
from typing import Self

from engine.assembly.records import Pole
from engine.imaging.geometry import Box, Plane
from engine.tirads import NO_FOCI, Advice, Feature, Findings, Location, Size, join_foci, parts, shape_of
from stn_viewer.reading.measurement import ACROSS, AXES, DOWN, Axis, Caliper, Measurement, SizeSource, by_axis

NODE_LEVEL, NODE_FEATURES = "node_level", "node_features"  # keys of descriptors; the features are joined by +
_CALIPER_REACH = 0.25  # of the box's size, beyond its edges


class Kind(StrEnum):
    NODULE = "nodule"
    NODE = "node"
    BED = "bed"
    PARATHYROID = "parathyroid"
    LOBE = "lobe"  # or the isthmus. It is measured as a lesion is, but has no number

    @property
    def title(self) -> str:  # type: ignore[override]
        titles = {Kind.NODE: "Lymph node", Kind.BED: "Thyroid bed lesion", Kind.PARATHYROID: "Parathyroid lesion"}
        return titles.get(self, self.capitalize())


class Presence(StrEnum):
    SEEN = "seen"
    NOT_SEEN = "not seen"
    REMOVED = "removed"  # by surgery


@dataclass(frozen=True)
class FindingView:
    image_id: int
    frame: int = 0
    box: Box | None = None

    @property
    def source(self) -> tuple[int, int]:
        return self.image_id, self.frame

    def holds(self, caliper: Caliper) -> bool:
        """Whether the caliper lies on what this view shows."""
        if caliper.source != self.source or not self.box:
            return caliper.source == self.source
        (x, y), around = caliper.middle, self.box.grown(_CALIPER_REACH)
        return around.x0 <= x <= around.x1 and around.y0 <= y <= around.y1


@dataclass(frozen=True)
class OutsideScan:
    """An earlier scan that was never read here, as the reader typed it."""

    day: date
    sizes: tuple[Measurement, ...]
    level: str | None = None  # a category of the risk system
    system: str = "acr"


def new_tracking_uid() -> str:
    return f"2.25.{uuid.uuid4().int}"


@dataclass(frozen=True)
class Finding:
    lesion: str = ""  # its tracking UID, the same at every visit. A lobe has its location here
    number: int = 0  # as it was given; `OpenStudy.number` is the one to show
    kind: Kind = Kind.NODULE
    presence: Presence = Presence.SEEN
    transverse: FindingView | None = None
    longitudinal: FindingView | None = None
    descriptors: Mapping[str, str] = field(default_factory=dict)  # ACR's features, and any other system's answers
    accepted: Mapping[str, str] = field(default_factory=dict)  # by descriptor, the model that it was taken from
    location: Location | None = None
    pole: Pole | None = None
    sizes: tuple[Measurement, ...] = ()
    outside_scans: tuple[OutsideScan, ...] = ()
    earlier_side_wrong: bool = False  # the reader says so of a prior that put it in the other lobe
    override: Advice | None = None
    override_reason: str = ""
    overridden: str = ""  # the grounds on which the reader decided
    note: str = ""

    @property
    def views(self) -> dict[Plane, FindingView]:
        return {plane: view for plane in Plane if (view := getattr(self, plane))}

    @property
    def features(self) -> Findings:
        return Findings(*(self.descriptors.get(feature) for feature in Feature))

    @property
    def diameters(self) -> tuple[Size, Size, Size] | None:
        sizes = by_axis(self.sizes)
        return (sizes[Axis.WIDTH], sizes[Axis.DEPTH], sizes[Axis.LENGTH]) if sizes.keys() >= set(AXES) else None

    @property
    def largest(self) -> Size | None:
        """The longest line that was drawn or typed, along whichever axis."""
        return max((each.size for each in self.sizes), default=None)

    @property
    def measured_shape(self) -> str | None:
        """By the transverse width and depth. Sides that round to the same millimetre leave it to the reader's eye."""
        mm = {each.axis: each.size.reported_mm for each in self.sizes}
        width, depth = mm.get(Axis.WIDTH), mm.get(Axis.DEPTH)
        return None if width is None or depth is None or width == depth else shape_of(width, depth)

    def has_work_on(self, plane: Plane) -> bool:
        view = self.views.get(plane)
        return bool(view and (view.box or self.calipers_on(plane)))

    def calipers_on(self, plane: Plane) -> list[Measurement]:
        """The sizes that are drawn on that view's own image."""
        view = self.views.get(plane)
        drawn = (each for each in self.sizes if each.caliper and each.caliper.plane is plane)
        return [each for each in drawn if view and each.caliper and each.caliper.source == view.source]

    def with_view(self, plane: Plane, view: FindingView | None) -> Self:
        """A caliper goes when its image does, or when the box is drawn somewhere else."""
        if view == self.views.get(plane):
            return self
        gone = [each for each in self.calipers_on(plane) if not (view and each.caliper and view.holds(each.caliper))]
        finding = replace(self, transverse=view) if plane is Plane.TRANSVERSE else replace(self, longitudinal=view)
        return finding.without_sizes(gone).without_box_sizes()

    def with_box(self, plane: Plane, box: Box | None) -> Self:
        return self.with_view(plane, replace(self.views[plane], box=box))

    def swapped(self) -> Self:
        """Calipers go with their images, so what was a width becomes a length."""
        other_axis = {axes[plane]: axes[plane.other] for axes in (ACROSS, DOWN) for plane in Plane}
        drawn = [
            replace(each, axis=other_axis.get(each.axis, each.axis), caliper=replace(line, plane=line.plane.other))
            for each in self.sizes
            if (line := each.caliper)
        ]
        typed = [each for each in self.sizes if not each.caliper and each.source is not SizeSource.BOX]
        turned = replace(self, transverse=self.longitudinal, longitudinal=self.transverse, sizes=())
        return turned.with_sizes(*typed, *drawn)

    def with_answer(self, key: str, value: str | None, model: str = "") -> Self:
        """`model` names the model whose suggestion it is."""
        key = str(key)
        if self.descriptors.get(key) == value:
            return self
        descriptors = {name: each for name, each in {**self.descriptors, key: value}.items() if each}
        accepted = {name: each for name, each in {**self.accepted, key: model}.items() if each}
        return replace(self, descriptors=descriptors, accepted=accepted)

    def with_choice(self, feature: Feature, value: str) -> Self:
        return self.with_answer(feature, chosen(self.features, feature, value))

    def with_sizes(self, *measured: Measurement) -> Self:
        """Each replaces any earlier one of its axis. Three axes replace a typed largest diameter."""
        obliques = [each for each in (*self.sizes, *measured) if each.axis is Axis.OBLIQUE]
        latest = {each.axis: each for each in (*self.sizes, *measured) if each.axis is not Axis.OBLIQUE}
        if latest.keys() >= set(AXES):
            latest.pop(Axis.LARGEST, None)
        return replace(self, sizes=(*(latest[axis] for axis in Axis if axis in latest), *obliques))

    def without_sizes(self, gone: Sequence[Measurement]) -> Self:
        return replace(self, sizes=tuple(each for each in self.sizes if each not in gone))

    def without_box_sizes(self) -> Self:
        """A size confirmed from a box is an estimate again once a box or its scale changes."""
        return self.without_sizes([each for each in self.sizes if each.source is SizeSource.BOX])

    @property
    def typable_sizes(self) -> list[Measurement]:
        """Those that the size field shows."""
        shown = [each for each in self.sizes if each.axis in (*AXES, Axis.LARGEST)]
        if not any(each.axis is Axis.DEPTH for each in shown):
            shown += [each for each in self.sizes if each.axis is Axis.LONGITUDINAL_DEPTH]
        order = (Axis.WIDTH, Axis.DEPTH, Axis.LONGITUDINAL_DEPTH, Axis.LENGTH, Axis.LARGEST)
        return sorted(shown, key=lambda each: order.index(each.axis))

    def with_typed_sizes(self, sizes: Sequence[Size]) -> Self:
        """They replace those that the field showed. A number that was left as it stood keeps its source."""
        shown = self.typable_sizes
        kept = [each for each in self.sizes if each not in shown] if sizes else []
        before = {(each.axis, each.size): each for each in shown}
        pairs = zip(self._axes_meant_by(sizes), sizes, strict=False)
        typed = [before.get(pair) or Measurement(*pair, SizeSource.TYPED) for pair in pairs]
        return replace(self, sizes=()).with_sizes(*kept, *typed)

    def _axes_meant_by(self, sizes: Sequence[Size]) -> Sequence[Axis]:
        shown = self.typable_sizes
        if len(sizes) != 2:
            return (Axis.LARGEST,) if len(sizes) == 1 else AXES
        if len(shown) == 2 and any(old.size == new for old, new in zip(shown, sizes, strict=True)):
            return [each.axis for each in shown]  # one of the two on show was corrected
        return (Axis.LENGTH if self.longitudinal and not self.transverse else Axis.WIDTH, Axis.DEPTH)


def chosen(features: Findings, feature: Feature, value: str) -> str | None:
    """The answer after a choice. A kind of focus joins the others or leaves them; any other choice replaces it."""
    if feature is not Feature.FOCI or value == NO_FOCI:
        return value
    kinds = (set(parts(features.foci or NO_FOCI)) - {NO_FOCI}) ^ {value}
    # Unticking the last kind withdraws the answer. "None" is something that the reader says.
    return join_foci(kinds) if kinds else None
