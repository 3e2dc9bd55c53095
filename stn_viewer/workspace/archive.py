"""The workspace's own copy of every image, byte for byte, named by its hash."""

import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

from engine.files import publish, sync
from stn_viewer.workspace.folders import make_inside, scratch_in, share_like

MOST_BYTES = 4 * 2**30


class Archive:
    def __init__(self, folder: Path, *, shared: bool = False) -> None:
        self._folder = folder
        make_inside(folder, shared=shared)

    def path(self, sha256: str) -> Path:
        return self._folder / sha256[:2] / sha256

    def scratch(self) -> AbstractContextManager[Path]:
        """For patients' files on their way in."""
        return scratch_in(self._folder)

    def keep(self, staged: Path, sha256: str) -> None:
        """Move a file in from a scratch folder. Keeping it again mends a damaged copy."""
        target = self.path(sha256)
        make_inside(target.parent, shared=True)
        share_like(self._folder, staged)
        publish(staged, target)
        sync(self._folder)


def archived_files(folder: Path) -> Iterator[Path]:
    return folder.glob("[0-9a-f][0-9a-f]/*")


def copy_hashing(source: IO[bytes], target: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while block := source.read(2**20):
        digest.update(block)
        target.write(block)
    return digest.hexdigest()
