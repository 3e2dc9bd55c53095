"""Views as the heads take them. While one box is dragged, the images and the other view are not worked on again."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine.data.sample import View
from engine.errors import located
from engine.imaging.crop import Frame
from engine.imaging.echo_statistics import echo_statistics
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box
from engine.imaging.suitability import Unsuitable, check_suitable
from engine.inference.runtimes.runtime import Floats, Runtime, Stage
from engine.model_folder.manifest import Manifest


class Encoded(NamedTuple):
    vector: Floats
    maps: Floats | None  # blocks x channels x rows x columns


class Viewer:
    def __init__(self, manifest: Manifest, runtime: Runtime, frames_of: "Viewer | None" = None) -> None:
        self._manifest, self._runtime = manifest, runtime
        opened = lru_cache(max(4, 2 * runtime.batch))(lambda image, index: Frame(open_scan(image), index))
        self._frame: Callable[[Path, int], Frame] = frames_of._frame if frames_of else opened
        self._shown: dict[View, Frame] = frames_of._shown if frames_of else {}
        self._encoded = OrderedDict[View, Encoded]()

    def frame(self, view: View) -> Frame:
        return self._shown.get(view) or self._frame(view.image, view.frame)

    @contextmanager
    def showing(self, frames: Mapping[View, Frame]) -> Iterator[None]:
        """Meanwhile these views have these frames, and need not be files."""
        self._shown.update(frames)
        try:
            yield
        finally:
            for view in frames:
                del self._shown[view]

    def box(self, view: View) -> Box:
        frame = self.frame(view)
        with located(view.image):
            return frame.scan.fit(view.box) if view.box else frame.area_box

    def suitable(self, view: View) -> tuple[Frame, Box]:
        frame, box = self.frame(view), self.box(view)
        with located(f"{view.plane} view" if view.plane else view.image.name):
            check_suitable(frame, box)
        return frame, box

    def encode(self, views: Sequence[View]) -> list[Encoded]:
        if new := [view for view in dict.fromkeys(views) if view not in self._encoded]:
            self._encoded.update(zip(new, self._encode([self.suitable(view) for view in new]), strict=True))
        for view in views:
            self._encoded.move_to_end(view)
        while len(self._encoded) > max(8, len(views), 2 * self._runtime.batch):
            self._encoded.popitem(last=False)
        return [self._encoded[view] for view in views]

    def _encode(self, boxed: list[tuple[Frame, Box]]) -> list[Encoded]:
        crops = np.array([frame.crop(box, self._manifest.preprocessing) for frame, box in boxed], np.float32)
        wanted = self._manifest.architecture.statistics
        # Not on a thread beside the encoder, whose cores all wait when one is taken. The window paints meanwhile.
        statistics = [echo_statistics(*each) if wanted else () for each in boxed]
        pooled, *maps = self._runtime.run(Stage.ENCODER, crops)
        vectors = np.hstack([pooled, np.array(statistics, np.float32)])
        return [Encoded(vector, maps[0][row] if maps else None) for row, vector in enumerate(vectors)]


def check_may_judge(frames: Sequence[Frame], *, synthetic_only: bool) -> None:
    if synthetic_only and not all(frame.scan.synthetic for frame in frames):
        raise Unsuitable("this model has seen only synthetic images, so it says nothing about a patient")
