"""A cache of decoded frames. Each asker waits for one at a time, so scrubbing never builds a queue."""

from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from psygnal import Signal

from engine.imaging.geometry import Box
from engine.imaging.scan import Pixels
from stn_viewer.studies.records import ImageEntry, Picture
from stn_viewer.tasks import Loop, Task, Worker

_MOST_BYTES = 64 * 2**20
_ALWAYS_KEPT = 12  # frames: more than can be on screen, or they would push each other out for ever
_AREA_MARGIN = 0.03
_Key = tuple[int, Path, int]


@dataclass(frozen=True)
class Decoded:
    picture: Picture
    pixels: Pixels


class FrameCache:
    arrived = Signal()
    problem = Signal(str)

    def __init__(self, loop: Loop) -> None:
        self.finds_scan_areas = False
        self._worker = Worker(loop)
        self._open = lru_cache(maxsize=6)(ImageEntry.open)
        self._ready = OrderedDict[_Key, Decoded]()
        self._areas: dict[Path, Box] = {}  # one for a whole loop, so that its frames do not jump about
        self._failed: dict[_Key, str] = {}
        self._tasks: dict[Hashable, Task] = {}
        self._wanted: dict[Hashable, _Key] = {}

    def close(self) -> None:
        self._worker.close()

    def forget_failures(self) -> None:
        self._failed.clear()

    def failure(self, entry: ImageEntry, frame: int) -> str:
        """Why it cannot be shown. Blank if nothing has gone wrong."""
        return self._failed.get((entry.image_id, entry.path, frame), "")

    def scan_area(self, entry: ImageEntry) -> Box | None:
        return self._areas.get(entry.path) if self.finds_scan_areas else None

    def latest_of(self, entry: ImageEntry) -> Decoded | None:
        """Any frame of a loop, to show while the wanted one is decoded."""
        image = entry.image_id, entry.path
        return next((each for key, each in reversed(self._ready.items()) if key[:2] == image), None)

    def get(self, asker: Hashable, entry: ImageEntry, frame: int, *, ahead: bool = False) -> Decoded | None:
        """None until `arrived`. A frame that is fetched `ahead` of need waits for the others, and fails quietly."""
        key, needs_area = (entry.image_id, entry.path, frame), self.finds_scan_areas and entry.path not in self._areas
        if key in self._ready and not needs_area:
            self._ready.move_to_end(key)
            return self._ready[key]

        def decode() -> tuple[Decoded, Box | None]:
            picture = self._open(entry)
            pixels = picture.scan.decode(frame)
            return Decoded(picture, pixels), _scan_area(pixels) if needs_area else None

        def keep(result: tuple[Decoded, Box | None]) -> None:
            self._ready[key], area = result
            if area:
                self._areas[entry.path] = area
            while len(self._ready) > _ALWAYS_KEPT and self._bytes() > _MOST_BYTES:
                self._ready.popitem(last=False)
            self.arrived.emit()

        def give_up(message: str) -> None:
            if not ahead:
                self._failed[key] = message.replace(str(entry.path), entry.name)
                self.problem.emit(self._failed[key])
                self.arrived.emit()

        task = self._tasks.setdefault(asker, Task(self._worker, priority=ahead, finish_started=True))
        asked_already = self._wanted.get(asker) == key and (task.is_running or ahead)
        if not asked_already and key not in self._failed:
            self._wanted[asker] = key
            task.start(decode, keep, give_up)
        return None

    def _bytes(self) -> int:
        return sum(each.pixels.nbytes for each in self._ready.values())


def _scan_area(pixels: Pixels) -> Box:
    """The whole image, if no ultrasound is found in it."""
    from engine.imaging.scan_area import find_scan_area  # SciPy is slow to import

    inside, whole = find_scan_area(pixels.max(axis=2)), Box(0, 0, pixels.shape[1], pixels.shape[0])
    rows, cols = np.flatnonzero(inside.any(axis=1)).tolist(), np.flatnonzero(inside.any(axis=0)).tolist()
    return Box(cols[0], rows[0], cols[-1] + 1, rows[-1] + 1).grown(_AREA_MARGIN).clipped(whole) if rows else whole
