"""The few files that go outside the prefix. Each carries a mark, so that nobody else's is replaced or removed."""

import os
from pathlib import Path

MARK = "Written by the STN Viewer installer"


class SetupError(Exception):
    """Shown as one line."""


def is_ours(path: Path) -> bool:
    return path.is_file() and MARK.encode() in path.read_bytes()


def check_free(path: Path) -> None:
    if os.path.lexists(path) and not is_ours(path):
        raise SetupError(f"{path} is not from this installer; remove or rename it, and install again")


def write_whole(path: Path, text: str, mode: int) -> None:
    """A kill or a power cut leaves the old file or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with (partial := path.with_name(f".{path.name}.partial")).open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    partial.chmod(mode)
    partial.replace(path)
