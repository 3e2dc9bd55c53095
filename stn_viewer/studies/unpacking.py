"""The files in a folder, a DICOMDIR or a zip, one at a time."""

import hashlib
import os
import shutil
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO

from engine.errors import UserError, first_line, located
from engine.files import natural
from engine.imaging.formats.files import has_dicom_signature
from stn_viewer.workspace.archive import MOST_BYTES

MOST_FILES = 20_000
MOST_UNPACKED_BYTES = 20 * 2**30
_LARGE_BYTES = 8 * 2**20
_TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")


@dataclass(frozen=True)
class Candidate:
    name: PurePosixPath  # as the user knows it
    size: int
    on_disk: Callable[[], AbstractContextManager[Path]]
    open: Callable[[], IO[bytes]]

    @cached_property
    def is_dicom(self) -> bool:
        return has_dicom_signature(self._read(lambda file: file.read(132)))

    @cached_property
    def sha256(self) -> str:
        """Blank if it cannot be read."""
        return self._read(lambda file: hashlib.file_digest(file, "sha256").digest()).hex()  # type: ignore[call-overload]

    def _read(self, read: Callable[[IO[bytes]], bytes]) -> bytes:
        try:
            with self.open() as file:
                return read(file)
        except Exception:  # importing it will say why
            return b""


def is_table(path: Path) -> bool:
    return path.suffix.lower() in _TABLES and not path.is_dir()


def is_collection(path: Path) -> bool:
    return path.is_dir() or path.name.upper() == "DICOMDIR" or path.suffix.lower() == ".zip"


def are_views(paths: Sequence[Path]) -> bool:
    """One or two image files are one nodule's views."""
    return 0 < len(paths) <= 2 and not any(is_collection(path) or is_table(path) for path in paths)


@contextmanager
def candidates(paths: Sequence[Path], scratch: Path) -> Iterator[list[Candidate]]:
    """Stills come before large loops, so that there is something to look at at once."""
    found: list[Candidate] = []
    with ExitStack() as open_zips:
        for path in paths:
            with located(path):
                if not path.exists():
                    raise UserError("there is no such file or folder")
                for candidate in _within(path.absolute(), scratch, open_zips):
                    found.append(candidate)
                    if len(found) > MOST_FILES:
                        raise UserError(f"it holds more than {MOST_FILES} files; open a smaller part of it")
        yield sorted(_without_disc_extras(found), key=lambda each: (each.size > _LARGE_BYTES, natural(str(each.name))))


def _without_disc_extras(found: list[Candidate]) -> list[Candidate]:
    """Beside its DICOMDIR, a patient's disc has a viewer, logos and web copies of its images."""
    discs = {each.name.parent for each in found if each.name.name.upper() == "DICOMDIR"}
    return [each for each in found if discs.isdisjoint(each.name.parents) or not each.size or each.is_dicom]


def is_hidden(name: str) -> bool:
    return (name.startswith(".") and name not in (".", "..")) or name.lower() in _SYSTEM_FILES


def _plain(path: Path) -> Candidate:
    size = path.stat().st_size if path.is_file() else 0
    return Candidate(PurePosixPath(path.as_posix()), size, lambda: nullcontext(path), lambda: path.open("rb"))


def _within(path: Path, scratch: Path, open_zips: ExitStack) -> Iterator[Candidate]:
    if path.is_dir():
        unreadable: list[OSError] = []
        for folder, inner, names in os.walk(path, onerror=unreadable.append):
            inner[:] = [name for name in inner if not is_hidden(name)]
            files = (Path(folder, name) for name in names if not is_hidden(name))
            yield from (_plain(file) for file in files if file.is_file())
        yield from (_plain(Path(error.filename)) for error in unreadable)  # so that each is listed with its cause
    elif path.name.upper() == "DICOMDIR":
        yield from map(_plain, _indexed(path))
    elif path.suffix.lower() == ".zip":
        yield from _zipped(path, scratch, open_zips)
    else:
        yield _plain(path)


def _indexed(index: Path) -> list[Path]:
    from pydicom import dcmread  # slow to import, and the app need not wait for it to start

    try:
        references = [
            record["ReferencedFileID"]
            for record in dcmread(index).DirectoryRecordSequence
            if "ReferencedFileID" in record
        ]
    except Exception as error:  # pydicom raises almost anything on damaged bytes
        raise UserError(f"the index is damaged ({first_line(error)}); open its folder instead") from error
    listings: dict[Path, dict[str, str]] = {}
    paths = []
    for reference in references:
        path = index.parent
        for part in reference.value if reference.VM > 1 else [reference.value]:
            # A disc's names may be mounted in lower case. Only listed names match, so ".." leads nowhere.
            if path not in listings:
                listings[path] = {each.name.upper(): each.name for each in (path.iterdir() if path.is_dir() else ())}
            path /= listings[path].get(part.upper(), "".join(filter(str.isalnum, part)) or "_")
        paths.append(path)
    return paths


def _zipped(path: Path, scratch: Path, open_zips: ExitStack) -> Iterator[Candidate]:
    try:
        archive = open_zips.enter_context(zipfile.ZipFile(path))
    except (zipfile.BadZipFile, OSError) as error:
        raise UserError(f"the zip is damaged or cut off ({first_line(error)})") from None
    members = [
        each for each in archive.infolist() if not each.is_dir() and not any(map(is_hidden, each.filename.split("/")))
    ]
    if sum(member.file_size for member in members) > MOST_UNPACKED_BYTES:
        raise UserError(f"it unpacks to more than the limit of {MOST_UNPACKED_BYTES // 2**30} GB")
    for member in members:
        name = PurePosixPath(path.as_posix(), member.filename.lstrip("/"))
        on_disk = partial(_unpacked, archive, member, scratch / "member")
        yield Candidate(name, member.file_size, on_disk, partial(archive.open, member))


@contextmanager
def _unpacked(archive: zipfile.ZipFile, member: zipfile.ZipInfo, target: Path) -> Iterator[Path]:
    """Always to our own name, so that a member's name cannot lead anywhere."""
    if member.file_size > MOST_BYTES:
        raise UserError(f"the file is over the limit of {MOST_BYTES // 2**30} GB")
    if member.flag_bits & 1:
        raise UserError("it has a password; unpack the zip first")
    try:
        with archive.open(member) as source, target.open("wb") as copy:
            shutil.copyfileobj(source, copy)
    except Exception as error:  # each compression has its own
        raise UserError(f"it could not be unpacked ({first_line(error)})") from error
    yield target
