"""One reader's read of one nodule: everything that an edit can change, as one immutable value."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

from engine.imaging.geometry import Box, Plane
from engine.tirads import NO_FOCI, Advice, Feature, Findings, Location, Size, join_foci, parts
from stn_viewer.reading.measurement import AXES, Axis, Calibration, Measurement, SizeSource


class Pole(StrEnum):
    UPPER = "upper"
    MID = "mid"
    LOWER = "lower"


BIOPSY_RESULTS = (
    "non-diagnostic (Bethesda I)",
    "benign (Bethesda II)",
    "atypia of undetermined significance (Bethesda III)",
    "follicular neoplasm (Bethesda IV)",
    "suspicious for malignancy (Bethesda V)",
    "malignant (Bethesda VI)",
    "result not known",
)
_OTHER_PLANES_AXIS = {Axis.WIDTH: Axis.LENGTH, Axis.LENGTH: Axis.WIDTH}


@dataclass(frozen=True)
class ReadView:
    image_id: int
    frame: int = 0
    box: Box | None = None

    @property
    def source(self) -> tuple[int, int]:
        return self.image_id, self.frame


@dataclass(frozen=True)
class Read:
    transverse: ReadView | None = None
    longitudinal: ReadView | None = None
    findings: Findings = field(default_factory=Findings)
    location: Location | None = None
    pole: Pole | None = None
    sizes: tuple[Measurement, ...] = ()
    calibrations: tuple[Calibration, ...] = ()
    biopsy: str | None = None
    override: Advice | None = None
    override_reason: str = ""
    prior_nodule_id: int | None = None
    removed: bool = False

    @property
    def views(self) -> dict[Plane, ReadView]:
        return {plane: view for plane in Plane if (view := getattr(self, plane))}

    def with_view(self, plane: Plane, view: ReadView | None) -> Self:
        if view == self.views.get(plane):
            return self
        read = replace(self, transverse=view) if plane is Plane.TRANSVERSE else replace(self, longitudinal=view)
        # A caliper leaves with its image: no size may rest on something that cannot be seen.
        shown = {each.source for each in read.views.values()}
        kept = tuple(each for each in read.sizes if not each.caliper or each.caliper.source in shown)
        return replace(read, sizes=kept)._without_box_sizes()

    def with_box(self, plane: Plane, box: Box | None) -> Self:
        return self.with_view(plane, replace(self.views[plane], box=box))

    def swapped(self) -> Self:
        """Calipers go with their images, so what was a width becomes a length."""
        drawn = (
            replace(each, axis=_OTHER_PLANES_AXIS.get(each.axis, each.axis)) for each in self.sizes if each.caliper
        )
        typed = (each for each in self.sizes if each.source is SizeSource.TYPED)
        return replace(self, transverse=self.longitudinal, longitudinal=self.transverse, sizes=()).with_sizes(
            *typed, *drawn
        )

    def with_answer(self, feature: Feature, value: str | None) -> Self:
        return replace(self, findings=self.findings.changed(feature, value))

    def with_choice(self, feature: Feature, value: str) -> Self:
        """A kind of focus joins the others or leaves them. Any other choice replaces the answer."""
        if feature is not Feature.FOCI or value == NO_FOCI:
            return self.with_answer(feature, value)
        kinds = (set(parts(self.findings.foci or NO_FOCI)) - {NO_FOCI}) ^ {value}
        # Unticking the last kind withdraws the answer. "None" is something that the reader says.
        return self.with_answer(feature, join_foci(kinds) if kinds else None)

    def with_sizes(self, *measured: Measurement) -> Self:
        """Each replaces any earlier one of its axis. Three axes replace a largest diameter."""
        by_axis = {each.axis: each for each in (*self.sizes, *measured)}
        return replace(
            self,
            sizes=tuple(by_axis[axis] for axis in (AXES if by_axis.keys() >= set(AXES) else Axis) if axis in by_axis),
        )

    def with_typed_sizes(self, sizes: Sequence[Size]) -> Self:
        """They replace all others. A number that was left as it stood keeps its source."""
        axes = self._axes_meant_by(sizes)
        before = {(each.axis, each.size): each for each in self.sizes}
        typed = (before.get(pair) or Measurement(*pair, SizeSource.TYPED) for pair in zip(axes, sizes, strict=False))
        return replace(self, sizes=()).with_sizes(*typed)

    def with_calibration(self, calibration: Calibration) -> Self:
        others = (each for each in self.calibrations if each.image_id != calibration.image_id)
        return replace(self._without_box_sizes(), calibrations=(*others, calibration))

    def _axes_meant_by(self, sizes: Sequence[Size]) -> Sequence[Axis]:
        if len(sizes) != 2:
            return (Axis.LARGEST,) if len(sizes) == 1 else AXES
        if len(self.sizes) == 2 and any(old.size == new for old, new in zip(self.sizes, sizes, strict=True)):
            return [each.axis for each in self.sizes]  # one of the two on show was corrected
        return (Axis.WIDTH if self.transverse else Axis.LENGTH, Axis.DEPTH)

    def _without_box_sizes(self) -> Self:
        """A size confirmed from a box is an estimate again once a box changes."""
        return replace(self, sizes=tuple(each for each in self.sizes if each.source is not SizeSource.BOX))
