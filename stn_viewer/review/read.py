"""One reader's read of one nodule: everything that an edit can change, as one immutable value."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Self

from engine.imaging.geometry import Box, Plane
from engine.tirads import NO_FOCI, Feature, Findings, Location, Size, join_foci, parts


class SizeSource(StrEnum):
    TYPED = "typed"
    BOX = "box"


@dataclass(frozen=True)
class ReadView:
    image_id: int
    frame: int = 0
    box: Box | None = None


@dataclass(frozen=True)
class Read:
    transverse: ReadView | None = None
    longitudinal: ReadView | None = None
    findings: Findings = field(default_factory=Findings)
    location: Location | None = None
    size: Size | None = None
    size_source: SizeSource | None = None

    @property
    def views(self) -> dict[Plane, ReadView]:
        return {plane: view for plane in Plane if (view := getattr(self, plane))}

    def with_view(self, plane: Plane, view: ReadView | None) -> Self:
        return replace(self, transverse=view) if plane is Plane.TRANSVERSE else replace(self, longitudinal=view)

    def with_box(self, plane: Plane, box: Box | None) -> Self:
        return self.with_view(plane, replace(self.views[plane], box=box))

    def swapped(self) -> Self:
        return replace(self, transverse=self.longitudinal, longitudinal=self.transverse)

    def with_answer(self, feature: Feature, value: str | None) -> Self:
        return replace(self, findings=self.findings.changed(feature, value))

    def with_choice(self, feature: Feature, value: str) -> Self:
        """A kind of focus joins the others or leaves them. Any other choice replaces the answer."""
        if feature is not Feature.FOCI or value == NO_FOCI:
            return self.with_answer(feature, value)
        kinds = (set(parts(self.findings.foci or NO_FOCI)) - {NO_FOCI}) ^ {value}
        # Unticking the last kind withdraws the answer. "None" is something that the reader says.
        return self.with_answer(feature, join_foci(kinds) if kinds else None)

    def with_size(self, size: Size | None, source: SizeSource) -> Self:
        return replace(self, size=size, size_source=source if size else None)
