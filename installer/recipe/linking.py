"""Linux's shared libraries: keep those that are loaded, and depend on none that a workstation may lack."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from recipe.release import Release, remove, run

# Every Linux has the C and C++ runtimes.
_OF_THE_SYSTEM = re.compile(r"(lib(c|dl|m|mvec|pthread|resolv|rt|util|gcc_s|stdc\+\+)|ld-linux[\w-]*)\.so.*")
_LOADED_BY_NAME = ("libonnxruntime_providers_shared.so",)


def keep_linked_libraries(release: Release) -> None:
    bundled, program = release.python / "lib", release.python / "bin/python"
    remove(path for path in bundled.iterdir() if _OF_THE_SYSTEM.fullmatch(path.name))
    binaries = [file for file in release.files() if _is_elf(file)]
    plugins = [file for file in binaries if file.is_relative_to(release.qt / "plugins")]
    modules = [file for file in binaries if file.suffix == ".so" and not file.name.startswith("lib")]
    entries = [program, *plugins, *modules, *(file for file in binaries if file.name in _LOADED_BY_NAME)]

    folders = [bundled, *release.packages.glob("*.libs"), release.packages / "shiboken6"]
    linked = _linked_to(entries, folders)
    if lacking := [
        name for name, path in linked if not (path.is_relative_to(release.folder) or _OF_THE_SYSTEM.match(name))
    ]:
        sys.exit(f"error: the package lacks {', '.join(sorted(set(lacking)))}; add them in recipe/interpreter.py")
    remove(set(binaries) - {*entries, *(path.resolve() for _, path in linked)})
    remove(path for path in bundled.iterdir() if not path.exists() or (path.is_file() and not _is_elf(path)))
    run(
        "strip",
        "--strip-unneeded",
        *(file for file in binaries if file.is_relative_to(release.python) and file.exists()),
    )

    # Qt looks beside itself. LD_LIBRARY_PATH would do too, but would reach the other programs that Qt starts.
    for name in {name for name, path in _linked_to(plugins, folders) if path.resolve().parent == bundled}:
        (release.qt / "lib" / name).symlink_to(os.path.relpath(bundled / name, release.qt / "lib"))


def _is_elf(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def _linked_to(files: Iterable[Path], folders: Iterable[Path]) -> set[tuple[str, Path]]:
    """Each library's name and place, directly linked or not."""
    environment = os.environ | {"LC_ALL": "C", "LD_LIBRARY_PATH": os.pathsep.join(map(str, folders))}
    listing = subprocess.run(["ldd", *files], capture_output=True, text=True, env=environment).stdout
    return {(name, Path(place)) for name, place in re.findall(r"(\S+) => (.+?)(?: \(0x\w+\))?$", listing, re.MULTILINE)}
