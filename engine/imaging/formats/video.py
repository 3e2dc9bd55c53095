"""AVI and MP4 clips, and the streams inside video DICOM, decoded by OpenCV one frame at a time."""

import io
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from engine.errors import UserError
from engine.imaging.scale import is_a_shape
from engine.imaging.scan import Pixels, Scan, check_extent, playable_ms

os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # a fault is reported once, by us
import cv2

_NEAR_FRAMES = 16  # reading on is quicker than seeking
_LEAST_SHARE = 0.9  # of the stated frames; edit lists and dropped frames account for a few


class _Stream(io.BufferedIOBase):
    """A file that is open only while a frame is being read, since Windows cannot move an open file."""

    def __init__(self, opener: Callable[[], BinaryIO]) -> None:
        self._opener, self._position = opener, 0
        self._file: BinaryIO = io.BytesIO()

    @contextmanager
    def opened(self) -> Iterator[None]:
        with self._opener() as self._file:
            self._file.seek(self._position)
            try:
                yield
            finally:
                self._position = self._file.tell()

    # An exception in either of these would pass through FFmpeg's C code and end the process.
    def read(self, size: int | None = -1) -> bytes:
        try:
            return self._file.read(-1 if size is None else size)
        except (OSError, ValueError):
            return b""

    def seek(self, offset: int, whence: int = 0) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError, OverflowError):
            return -1


class _Clip:
    """A frame's number is its place in decoding order. Seeking goes by time, so each seek is checked."""

    def __init__(self, opener: Callable[[], BinaryIO]) -> None:
        self._stream, self._lock = _Stream(opener), threading.Lock()
        self.times: list[float] = []
        with self._stream.opened():
            self._rewind()
            self.rows, self.cols = int(self.get(cv2.CAP_PROP_FRAME_HEIGHT)), int(self.get(cv2.CAP_PROP_FRAME_WIDTH))
            check_extent(self.rows, self.cols, 1)
            while self._capture.grab():
                self.times.append(self.get(cv2.CAP_PROP_POS_MSEC))
                check_extent(self.rows, self.cols, len(self.times))
        if not self.times:
            raise UserError("the video is damaged, or its codec is not supported; export it as H.264 or Motion JPEG")
        self._next = len(self.times)
        self._can_seek = len(set(self.times)) == len(self.times)

    def get(self, name: int) -> float:
        return self._capture.get(name)

    def _rewind(self) -> None:
        self._stream.seek(0)
        stream: Any = self._stream
        self._capture = cv2.VideoCapture(stream, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        self._next = 0

    def _seek(self, frame: int) -> bool:
        self._next = frame + 1
        grabbed = self._can_seek and self._capture.set(cv2.CAP_PROP_POS_FRAMES, frame) and self._capture.grab()
        return grabbed and self.get(cv2.CAP_PROP_POS_MSEC) == self.times[frame]

    def decode(self, frame: int) -> Pixels:
        with self._lock, self._stream.opened():
            if not 0 <= frame - self._next < _NEAR_FRAMES and not self._seek(frame):
                self._rewind()
            while self._next <= frame and self._capture.grab():
                self._next += 1
            decoded, pixels = self._capture.retrieve()
            if not decoded or self._next <= frame:
                raise ValueError(f"frame {frame} cannot be decoded")
        return np.ascontiguousarray(pixels[..., ::-1], np.uint8)


def read_video(opener: Callable[[], BinaryIO]) -> Scan:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    clip = _Clip(opener)
    if (frames := len(clip.times)) < _LEAST_SHARE * (stated := int(clip.get(cv2.CAP_PROP_FRAME_COUNT))):
        raise UserError(f"the video is cut off: it has {frames} of its {stated} frames")
    across, down = clip.get(cv2.CAP_PROP_SAR_NUM), clip.get(cv2.CAP_PROP_SAR_DEN)
    if clip.get(cv2.CAP_PROP_ORIENTATION_META) % 180:
        across, down = down, across
    return Scan(
        clip.rows,
        clip.cols,
        clip.decode,
        frames,
        header_aspect=down / across if is_a_shape(across, down) else 1.0,
        frame_ms=playable_ms(1000 / (clip.get(cv2.CAP_PROP_FPS) or 30)),
    )
