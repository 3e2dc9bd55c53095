"""A model as Python scripts use it. `engine.load` gives one."""

from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.assets import starter_folder
from engine.data.sample import View
from engine.errors import UserError
from engine.imaging.crop import Frame
from engine.imaging.formats.files import open_scan
from engine.imaging.geometry import Box, Plane
from engine.imaging.scan import MOST_PIXELS, Scan
from engine.inference.finding import Finder
from engine.inference.predictor import Predictor
from engine.inference.runtimes.choosing import Preference
from engine.inference.suggestion import Proposal, Suggestion

Image = str | PathLike[str] | NDArray[Any]
Boxed = tuple[Image, ArrayLike]


class Model:
    """Its methods raise `engine.errors.UserError` for bad input, and for an image that it declines."""

    def __init__(self, folder: str | PathLike[str] | None = None, runtime: Preference = "auto") -> None:
        self._predictor = Predictor(starter_folder() if folder is None else Path(folder), runtime=runtime)
        self._calls = count(1)
        self.identity = self._predictor.identity

    def predict(self, transverse: Boxed | None = None, longitudinal: Boxed | None = None) -> Suggestion:
        """Each view is an image and a box: x0, y0, x1, y1 in pixels."""
        frames = {}
        for plane, boxed in ((Plane.TRANSVERSE, transverse), (Plane.LONGITUDINAL, longitudinal)):
            if boxed is None:
                continue
            if not isinstance(boxed, tuple | list) or len(boxed) != 2:
                raise UserError(f"give the {plane} view as (image, box)")
            box = Box.parse(" ".join(map(str, np.ravel(boxed[1]))))
            # The predictor remembers views by their path, and a file or an array may change between calls.
            frames[View(Path(f"{plane} image {next(self._calls)}"), box, plane)] = _frame(boxed[0])
        with self._predictor.viewer.showing(frames):
            return self._predictor.predict(list(frames))

    def find(self, image: Image) -> list[Proposal]:
        """The likeliest nodule first."""
        return Finder.of(self._predictor.manifest, self._predictor.runtime).propose(_frame(image))


def _frame(image: Image) -> Frame:
    if isinstance(image, str | PathLike):
        return Frame(open_scan(Path(image)))
    pixels = np.asarray(image)
    if pixels.dtype != np.uint8:
        raise UserError(f"the array holds {pixels.dtype}; give uint8 grey levels, 0 to 255, as the scanner showed them")
    if pixels.ndim not in (2, 3) or pixels.shape[2:] not in ((), (1,), (3,), (4,)) or not pixels.size:
        raise UserError(f"the array's shape is {pixels.shape}; give rows x columns, or rows x columns x RGB")
    rows, cols = pixels.shape[:2]
    if rows * cols > MOST_PIXELS:
        raise UserError(f"the array has {rows} x {cols} pixels; the limit is {MOST_PIXELS:,}")
    rgb = np.broadcast_to(np.atleast_3d(pixels)[..., :3], (rows, cols, 3)).copy()
    return Frame(Scan(rows, cols, lambda _: rgb))
