"""Who may read the workspace's files: their owner alone, or a team's group."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path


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


def make_private(folder: Path, names: Collection[str]) -> None:
    """Those of its entries, and the folder too unless it holds other things, as a home folder would."""
    entries = list(folder.iterdir())
    ours = [entry for entry in entries if entry.name in names]
    for path in ours + [folder] * (ours == entries):
        with suppress(OSError):  # read-only, or a file system without modes
            if (mode := path.stat().st_mode) & 0o077:
                path.chmod(mode & 0o700)
