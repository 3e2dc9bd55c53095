"""An image on its way into the workspace."""

import hashlib
import io
import os
import re
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from engine.errors import UserError
from engine.imaging.scan import Scan
from stn_viewer.store.archive import Archive

_THUMBNAIL = (160, 120)


@dataclass(frozen=True)
class Arrival:
    """In the archive, and not yet in the database."""

    file_name: str
    sha256: str
    scan: Scan
    content: str
    position: str
    thumbnail: bytes


def readable(name: str) -> str:
    """A file's name as text, even where its bytes are not."""
    return os.fsencode(name).decode(errors="replace")


def natural(name: str) -> str:
    """Sorts 2 before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold())


def take_in(archive: Archive, path: Path, scan: Scan, name: str = "") -> Arrival:
    name, first = readable(name or path.name), scan.decode(0)
    try:
        sha256 = archive.add(path)
    except OSError as error:
        raise UserError(f"{name} could not be copied into the workspace: {error.strerror}") from error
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
    )
