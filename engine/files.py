"""Hashing files and values, ordering names, and writing a file whole."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint_of(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """A kill leaves the old file or the new one, never half."""
    partial = path.with_name(f"partial{os.getpid()}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def sync(*paths: Path) -> None:
    """A file survives a power cut once it is synced, and its name once its folder is, which Windows cannot do."""
    for path in paths:
        if path.is_file() or os.name == "posix":
            descriptor = os.open(path, os.O_RDWR if path.is_file() else os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def publish(finished: Path, target: Path) -> None:
    """Give a file or folder its real name, once all of it is on disk. A folder may replace an empty one."""
    sync(*finished.rglob("*"), finished)
    if finished.is_dir() and target.exists():
        target.rmdir()  # which Windows's rename will not do
    finished.replace(target)
    sync(target.parent)


def natural(name: str) -> str:
    """Sorts 2 before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold())
