"""One file to hand over. The system's own tools unpack its Python, which then unpacks the rest, as xz."""

import hashlib
import lzma
import os
import platform
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from stn_setup.releases import PAYLOAD

from recipe.release import FILES, WINDOWS, Release

_PIECE = 32 * 2**20  # xz streams may follow one another, so each core takes a piece
_HEADER_BYTES = 4096


def write(release: Release, work: Path, out: Path, compression: int) -> Path:
    name = f"stn-viewer-{release.distribution('stn-viewer').version}-{platform.system()}-{platform.machine()}".lower()
    shutil.copytree(release.folder, outer := work / name, symlinks=True, ignore=shutil.ignore_patterns("packages"))
    _write_payload(release.packages, outer / PAYLOAD, compression)
    package = _as_zip(outer) if WINDOWS else as_shell_script(outer)
    out.mkdir(parents=True, exist_ok=True)
    return Path(shutil.move(package, out / package.name))


def _write_payload(packages: Path, payload: Path, compression: int) -> None:
    with tarfile.open(plain := payload.with_suffix(""), "w") as tar:
        tar.add(packages, packages.name, filter=_impersonal)
    filters = [{"id": lzma.FILTER_X86}, {"id": lzma.FILTER_LZMA2, "preset": compression}]
    with plain.open("rb") as source, payload.open("wb") as target, ThreadPoolExecutor(os.cpu_count()) as pool:
        target.writelines(pool.map(partial(lzma.compress, filters=filters), iter(partial(source.read, _PIECE), b"")))
    plain.unlink()


def as_shell_script(folder: Path) -> Path:
    with tarfile.open(body := Path(f"{folder}.tar.gz"), "w:gz", compresslevel=6) as tar:
        tar.add(folder, ".", filter=_impersonal)
    content = body.read_bytes()
    header = (FILES / "unpack.sh").read_text(encoding="utf-8")
    for name, value in {
        "SHA256": hashlib.sha256(content).hexdigest(),
        "START": _HEADER_BYTES + 1,
        "MACHINE": platform.machine(),
    }.items():
        header = header.replace(f"@{name}@", str(value))
    (script := Path(f"{folder}.sh")).write_bytes(header.encode().ljust(_HEADER_BYTES, b"\n") + content)
    script.chmod(0o755)
    return script


def _as_zip(folder: Path) -> Path:
    (folder / "install.cmd").write_text((FILES / "install.cmd").read_text(encoding="utf-8"), newline="\r\n")
    return Path(shutil.make_archive(str(folder), "zip", folder.parent, folder.name))


def _impersonal(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member
