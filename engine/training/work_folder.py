"""Where an unfinished run keeps its progress. It holds crops of patients' images, so it is private."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from engine.errors import UserError
from engine.files import written_whole


@contextmanager
def claimed(folder: Path, purpose: str) -> Iterator[bool]:
    """Hold the folder for this run alone. Yields whether an earlier attempt left something in it."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    marker, lock = folder / "purpose", FileLock(folder / "lock", blocking=False)
    if not marker.exists() and any(not path.name.endswith(("lock", "purpose")) for path in folder.iterdir()):
        raise UserError(f"{folder} is needed for this run's progress, but holds something else")
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"another run is using {folder}") from None
    try:
        begun = any(folder.glob("inputs-*"))
        if begun and marker.read_text(encoding="utf-8") != purpose:
            raise UserError(
                f"{folder} holds an unfinished run with other data or settings; "
                "repeat that command to finish it, or delete the folder"
            )
        with written_whole(marker) as partial:
            partial.write_text(purpose, encoding="utf-8")
        yield begun
    finally:
        lock.release()
