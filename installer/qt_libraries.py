"""The system libraries that Qt's Linux wheels expect: install the missing ones, or name them."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

# Debian names a library's package after its file, except for these.
_IRREGULAR = {
    "libglib-2.0.so.0": "libglib2.0-0",
    "libgthread-2.0.so.0": "libglib2.0-0",
    "libz.so.1": "zlib1g",
    "libbrotlidec.so.1": "libbrotli1",
}
_FONT_PACKAGE = "fonts-dejavu-core"


def debian_package(library: str) -> str:
    name, _, version = library.lower().partition(".so.")
    return _IRREGULAR.get(library, f"{name}{'-' if name[-1].isdigit() else ''}{version}")


def missing_libraries(venv: Path, *, with_screen: bool) -> list[str]:
    plugins = ["libqoffscreen.so", *(["libqxcb.so"] if with_screen else [])]
    files = [file for name in plugins for file in venv.glob(f"lib/*/site-packages/PySide6/Qt/plugins/platforms/{name}")]
    listing = subprocess.run(["ldd", *files], capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"}).stdout
    return sorted(set(re.findall(r"(\S+) => not found", listing)))


def ensure_qt_libraries(venv: Path, *, with_screen: bool) -> None:
    if not (missing := missing_libraries(venv, with_screen=with_screen)):
        return
    command = ["apt-get", "install", "-y", *sorted({*map(debian_package, missing), _FONT_PACKAGE})]
    if shutil.which("apt-get") and os.geteuid() == 0:
        subprocess.call(["apt-get", "update"], stdout=sys.stderr)
        subprocess.call(command, stdout=sys.stderr, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"})
        if not (missing := missing_libraries(venv, with_screen=with_screen)):
            return
    sys.exit(
        f"error: Qt needs these system libraries: {', '.join(missing)}\n"
        f"On Debian or Ubuntu, run: sudo {' '.join(command)}\n"
        "Then run this command again."
    )
