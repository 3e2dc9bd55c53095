"""Set up a clone, then open the demo or the app, run the tests, or build the package. Needs Python 3.11 or later."""

import argparse
import hashlib
import os
import subprocess
import sys
from pathlib import Path

from qt_libraries import ensure_qt_libraries

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
JOBS = {
    "setup": [],
    "demo": ["-m", "stn_viewer", "--demo"],
    "app": ["-m", "stn_viewer"],
    "test": ["-m", "pytest"],
    "package": [str(ROOT / "installer/package.py")],
}


def install() -> None:
    """Does nothing while the last install still matches pyproject.toml."""
    stamp = VENV / "installed-from"
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + os.fsencode(ROOT)).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing into {VENV}. The first time, this downloads several GB.", file=sys.stderr)
    if subprocess.call([sys.executable, "-m", "venv", VENV]):
        sys.exit("error: Python could not make a virtual environment. On Debian or Ubuntu, install python3-venv.")
    if subprocess.call([PYTHON, "-m", "pip", "install", "--editable", ".[dev]"], cwd=ROOT, stdout=sys.stderr):
        sys.exit("error: the packages could not be installed; pip's reason is above.")
    stamp.write_text(wanted)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs before anything has checked
        sys.exit("error: STN Viewer needs Python 3.11 or later.")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("rest", nargs=argparse.REMAINDER, help="passed on to the app, pytest or the package build")
    options = parser.parse_args()

    install()
    if sys.platform == "linux":
        ensure_qt_libraries(VENV, with_screen=options.job not in ("test", "package"))
    if JOBS[options.job]:
        command = [str(PYTHON), *JOBS[options.job], *options.rest]
        if options.job == "test":
            os.chdir(ROOT)
        if os.name == "posix":
            os.execv(PYTHON, command)  # so that a signal meant for the app reaches it
        sys.exit(subprocess.call(command))


if __name__ == "__main__":
    main()
