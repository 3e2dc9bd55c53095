"""An image on its way into the workspace."""

import hashlib
import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from engine.errors import UserError
from engine.files import natural, sync
from engine.imaging.scan import Scan
from stn_viewer.workspace.archive import MOST_BYTES, Archive, copy_hashing

_THUMBNAIL = (160, 120)


@dataclass(frozen=True)
class Arrival:
    """An image that has been copied to the workspace's disk, and is not yet in its archive or database."""

    file_name: str
    sha256: str
    scan: Scan
    content: str
    position: str
    thumbnail: bytes
    keep: Callable[[], None]  # puts it in the archive


def readable(name: str) -> str:
    """A file's name as text, even where its bytes are not."""
    return os.fsencode(name).decode(errors="replace")


@contextmanager
def arriving(archive: Archive, path: Path, scan: Scan, name: str = "") -> Iterator[Arrival]:
    """The copy is dropped unless it is kept, so that a duplicate leaves no file behind."""
    name = readable(name or path.name)
    if path.stat().st_size > MOST_BYTES:
        raise UserError(f"{name} is over the limit of {MOST_BYTES // 2**30} GB")
    with archive.scratch() as scratch:
        staged = scratch / "image"
        with _copying(name):
            with path.open("rb") as original, staged.open("wb") as copy:
                sha256 = copy_hashing(original, copy)
            sync(staged)  # now, so that the database's lock is not held for it

        def keep() -> None:
            with _copying(name):
                archive.keep(staged, sha256)

        yield _described(name, sha256, scan, keep)


@contextmanager
def _copying(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"{name} could not be copied into the workspace: {error.strerror}") from error


@contextmanager
def all_arriving(archive: Archive, paths: Sequence[Path], scans: Sequence[Scan]) -> Iterator[list[Arrival]]:
    with ExitStack() as stack:
        yield [stack.enter_context(arriving(archive, *each)) for each in zip(paths, scans, strict=True)]


def _described(name: str, sha256: str, scan: Scan, keep: Callable[[], None]) -> Arrival:
    first = scan.decode(0)
    # A UID alone is not enough: careless anonymisers give many images the same one.
    content = hashlib.sha256(repr((scan.instance_uid, scan.frames, scan.scale)).encode() + first.tobytes()).hexdigest()
    small = Image.fromarray(first)
    small.thumbnail(_THUMBNAIL)
    small.save(thumbnail := io.BytesIO(), "JPEG")
    return Arrival(
        name,
        sha256,
        scan,
        content if scan.instance_uid else sha256,
        f"{scan.order} {natural(name)}",
        thumbnail.getvalue(),
        keep,
    )
