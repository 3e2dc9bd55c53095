"""The workspace's own copy of every image, byte for byte, named by its hash."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from engine.errors import UserError

IMAGES_FOLDER = "images"
MOST_BYTES = 4 * 2**30


class Archive:
    def __init__(self, folder: Path, *, shared: bool = False) -> None:
        self._folder = folder
        make_inside(folder, shared=shared)

    def path(self, sha256: str) -> Path:
        return self._folder / sha256[:2] / sha256

    def scratch(self) -> tempfile.TemporaryDirectory[str]:
        """For patients' files on their way in. The system's own temporary folder is shared, and may be small."""
        return tempfile.TemporaryDirectory(dir=self._folder, prefix=".incoming-")

    def add(self, source: Path) -> str:
        """Copy a file in, and return its hash once the copy is on disk. Adding it again mends a damaged copy."""
        if source.stat().st_size > MOST_BYTES:
            raise UserError(f"{source}: the file is over the limit of {MOST_BYTES // 2**30} GB")
        digest = hashlib.sha256()
        with self.scratch() as scratch:
            partial = Path(scratch) / "image"
            with source.open("rb") as original, partial.open("wb") as copy:
                while block := original.read(2**20):
                    digest.update(block)
                    copy.write(block)
                copy.flush()
                os.fsync(copy.fileno())
            target = self.path(digest.hexdigest())
            make_inside(target.parent, shared=True)
            share_like(self._folder, partial)
            partial.replace(target)
        _sync_folders(target.parent, self._folder)
        return digest.hexdigest()


def make_inside(folder: Path, *, shared: bool) -> None:
    """Private, or `shared` as its parent is."""
    with suppress(FileExistsError):
        folder.mkdir(mode=0o700)
        if shared:
            share_like(folder.parent, folder)


def share_like(folder: Path, path: Path) -> None:
    """Open it to the folder's group as the folder is, whatever this user's umask. Never to the public."""
    status = folder.stat()
    with suppress(OSError):  # a network share may have rules of its own
        if hasattr(os, "chown"):
            os.chown(path, -1, status.st_gid)
        path.chmod(status.st_mode & (0o2770 if path.is_dir() else 0o660))


def _sync_folders(*folders: Path) -> None:
    """A new name survives a power cut only once its folder is synced. Windows has no such call."""
    for folder in folders if os.name == "posix" else ():
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
