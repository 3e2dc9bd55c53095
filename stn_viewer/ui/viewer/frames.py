"""Decoded frames for the panes. Each pane waits for one at a time, so scrubbing never builds a queue."""

from collections import OrderedDict
from collections.abc import Hashable
from functools import lru_cache
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from engine.imaging.scan import Pixels
from stn_viewer.studies.records import ImageEntry, Picture
from stn_viewer.ui.kit.background import Background

_MOST_BYTES = 64 * 2**20
_Key = tuple[int, Path, int]


class Frames(QObject):
    arrived = Signal()
    problem = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._background = Background(self)
        self._open = lru_cache(maxsize=6)(ImageEntry.open)
        self._ready: OrderedDict[_Key, tuple[Picture, Pixels]] = OrderedDict()
        self._failed: set[_Key] = set()
        self._waiting: set[Hashable] = set()

    def close(self) -> None:
        self._background.close()

    def forget_failures(self) -> None:
        self._failed.clear()

    def has_failed(self, entry: ImageEntry, frame: int) -> bool:
        return (entry.image_id, entry.path, frame) in self._failed

    def latest_of(self, entry: ImageEntry) -> tuple[Picture, Pixels] | None:
        """Any frame of a loop, to show while the wanted one is decoded."""
        return next(
            (each for key, each in reversed(self._ready.items()) if key[:2] == (entry.image_id, entry.path)), None
        )

    def get(self, asker: Hashable, entry: ImageEntry, frame: int) -> tuple[Picture, Pixels] | None:
        """None until `arrived`, when the asker asks again for whatever it wants by then."""
        key = entry.image_id, entry.path, frame
        if key in self._ready:
            self._ready.move_to_end(key)
            return self._ready[key]

        def decode() -> tuple[Picture, Pixels]:
            picture = self._open(entry)
            return picture, picture.scan.decode(frame)

        def keep(decoded: tuple[Picture, Pixels]) -> None:
            self._ready[key] = decoded
            while len(self._ready) > 6 and sum(pixels.nbytes for _, pixels in self._ready.values()) > _MOST_BYTES:
                self._ready.popitem(last=False)
            self._waiting.discard(asker)
            self.arrived.emit()

        def give_up(message: str) -> None:
            self._failed.add(key)
            self._waiting.discard(asker)
            self.problem.emit(message.replace(str(entry.path), entry.name))
            self.arrived.emit()

        if asker not in self._waiting and key not in self._failed:
            self._waiting.add(asker)
            self._background.run(decode, keep, give_up)
        return None
