"""The frames that the finder learns from or is tested on, each with every nodule marked on it."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.data.splits import Indices
from engine.data.survey import Survey
from engine.imaging.crop import Frame
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box
from engine.imaging.windows import Outline, ellipse_in


@dataclass(frozen=True)
class Mark:
    box: Box
    drawn: Outline  # empty where there is only a box

    @property
    def outline(self) -> Outline:
        return self.drawn or ellipse_in(self.box)


@dataclass(frozen=True)
class Scene:
    image: Path
    index: int
    digest: str
    group: int
    source: int  # which of several sets of nodules it is from
    marks: list[Mark] = field(default_factory=list)

    def open(self) -> Frame:
        return Frame(open_scan(self.image), self.index)


def scenes_in(found: Survey, sources: Indices, wanted: NDArray[np.bool_]) -> list[Scene]:
    """Copies of one frame are one scene. Where two rows mark one nodule, the first mark stands.

    A frame in which somebody looked and found no nodule is a scene with no marks.
    """
    scenes: dict[str, Scene] = {}
    for nodule in np.flatnonzero(wanted):
        group, source = int(found.groups[nodule]), int(sources[nodule])
        for view, digest in zip(found.samples[nodule].views, found.digests[nodule], strict=True):
            if view.box or view.no_nodule:
                marks = scenes.setdefault(digest, Scene(view.image, view.frame, digest, group, source)).marks
                if view.box and all(view.box.iou(mark.box) < 0.3 for mark in marks):
                    marks.append(Mark(view.box, view.outline))
    return list(scenes.values())
