"""A Python that runs from any folder, with the libraries that Qt expects of a desktop. They come from conda-forge."""

import shutil
from pathlib import Path

from recipe.release import FILES, PYTHON_VERSION, ROOT, WINDOWS, Release, remove, run

_FOR_QT_ON_LINUX = (
    *("dbus", "fontconfig", "font-ttf-dejavu-sans-mono", "libegl", "libgl", "libglib", "libxkbcommon"),
    *("xcb-util-cursor", "xcb-util-image", "xcb-util-keysyms", "xcb-util-renderutil", "xcb-util-wm"),
    *("xorg-libx11", "xorg-libxext"),
)
_UNUSED = (
    *("config-*", "curses", "distutils", "ensurepip", "idlelib", "lib2to3", "pydoc_data", "site-packages"),
    *("test", "tkinter", "turtle*", "venv"),
)
# GNU readline is GPL. The others would only bring more libraries.
_UNUSED_EXTENSIONS = (
    "readline.*",
    "_crypt.*",
    "_curses*",
    "_tkinter.*",
    "nis.*",
    "_test*",
    "_xx*",
    "xx*",
    "t[ck]*.dll",
)


def create(environment: Path) -> None:
    # Libraries remember their prefix. The build's own would be a folder that anyone on the workstation could make.
    linux = ["--relocate-prefix=/usr", *_FOR_QT_ON_LINUX]
    run(
        *("micromamba", "create", "--yes", "--quiet", "--no-pyc", "--override-channels", "--channel=conda-forge"),
        *(f"--prefix={environment}", f"python={PYTHON_VERSION}", *([] if WINDOWS else linux)),
    )


def add(release: Release, environment: Path) -> None:
    (_add_for_windows if WINDOWS else _add_for_linux)(release, environment)
    shutil.copytree(ROOT / "installer/stn_setup", release.folder / "setup/stn_setup")


def _add_for_linux(release: Release, environment: Path) -> None:
    name = f"python{PYTHON_VERSION}"
    _copy_standard_library(environment / "lib" / name, release.python / "lib" / name)
    remove(path for unused in _UNUSED_EXTENSIONS for path in release.python.glob(f"lib/*/lib-dynload/{unused}"))
    for library in environment.glob("lib/lib*.so*"):
        shutil.copy(library, release.python / "lib", follow_symlinks=False)
    (release.python / "bin").mkdir()
    shutil.copy(environment / "bin" / name, release.python / "bin/python")
    shutil.copytree(environment / "fonts", release.python / "fonts")
    shutil.copy(FILES / "fonts.conf", release.python)
    Path(shutil.copy(FILES / "start", release.folder)).chmod(0o755)
    _isolate(release.python / "bin/python._pth", f"../lib/{name}", f"../lib/{name}/lib-dynload", up="../..")


def _add_for_windows(release: Release, environment: Path) -> None:
    _copy_standard_library(environment / "Lib", release.python / "Lib")
    shutil.copytree(environment / "DLLs", release.python / "DLLs")
    # Windows looks for libraries beside the program.
    for pattern in ("python*.exe", "*.dll", "Library/bin/*.dll"):
        for file in environment.glob(pattern):
            shutil.copy(file, release.python)
    remove(path for unused in _UNUSED_EXTENSIONS for path in release.python.rglob(unused) if path.suffix != ".py")
    _isolate(release.python / f"python{PYTHON_VERSION.replace('.', '')}._pth", "Lib", "DLLs", up="..")


def _copy_standard_library(source: Path, target: Path) -> None:
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
    remove(path for unused in _UNUSED for path in target.glob(unused))


def _isolate(file: Path, *standard_library: str, up: str) -> None:
    """With this file, Python and each child of it ignore PYTHONPATH, PYTHONHOME and the user's own packages."""
    file.write_text("\n".join([*standard_library, f"{up}/packages", f"{up}/setup", ""]))
