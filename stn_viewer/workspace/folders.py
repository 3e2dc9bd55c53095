"""The workspace's folders: who may read them, and scratch folders, which a kill does not leave behind for long."""

import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from engine.errors import UserError

SCRATCH_PREFIX = ".stn-scratch-"


@contextmanager
def scratch_in(parent: Path) -> Iterator[Path]:
    """Private, since it may hold patients' images. The system's own temporary folder is shared, and may be small."""
    _sweep_once(parent)
    folder = parent / f"{SCRATCH_PREFIX}{secrets.token_hex(8)}"
    with ExitStack() as stack:
        with writing_to(parent):
            stack.enter_context(_owned(folder))
            folder.mkdir(mode=0o700)
        yield folder


def sweep(parent: Path) -> None:
    """Delete the scratch folders whose process has died."""
    for folder in parent.glob(SCRATCH_PREFIX + "?" * 16):
        with suppress(OSError), _owned(folder):  # in use, or another user's
            pass


_sweep_once = cache(sweep)


@contextmanager
def _owned(folder: Path) -> Iterator[None]:
    """The lock is held for longer than the folder exists, and the system drops it when its process dies."""
    from filelock import FileLock  # slow to import, and the app need not wait for it to start

    lock = FileLock(f"{folder}.lock", mode=0o600, blocking=False)
    lock.acquire()
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink()


@contextmanager
def writing_to(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"{place} could not be written to: {error.strerror or error}") from error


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
    if ours == entries:
        ours.append(folder)
    for path in ours:
        with suppress(OSError):  # read-only, or a file system without modes
            if (mode := path.stat().st_mode) & 0o077:
                path.chmod(mode & 0o700)
