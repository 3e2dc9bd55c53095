"""Files that are not finished: a kill leaves none behind for long."""

import secrets
import shutil
from collections.abc import Iterator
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
