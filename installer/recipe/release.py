"""The folder that a package unpacks to, while it is being built."""

import shutil
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from pathlib import Path

from stn_setup.system import interpreter

ROOT = Path(__file__).resolve().parents[2]
FILES = Path(__file__).with_name("files")
WINDOWS = sys.platform == "win32"
PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"


@dataclass(frozen=True)
class Release:
    folder: Path

    @property
    def python(self) -> Path:
        return self.folder / "python"

    @property
    def packages(self) -> Path:
        return self.folder / "packages"

    @property
    def qt(self) -> Path:
        return self.packages / ("PySide6" if WINDOWS else "PySide6/Qt")

    @property
    def starter(self) -> Path:
        return self.packages / "stn_assets/starter"

    def distribution(self, name: str) -> Distribution:
        return next(iter(distributions(name=name, path=[str(self.packages)])))

    def files(self) -> list[Path]:
        return sorted(path for path in self.folder.rglob("*") if path.is_file() and not path.is_symlink())

    def size(self) -> int:
        return sum(file.stat().st_size for file in self.files())

    def self_test(self) -> None:
        run(interpreter(self.folder), "-B", "-m", "stn_setup.self_test")


def run(*command: str | Path, cwd: Path | None = None) -> str:
    """Its standard output. Its errors go straight to ours, and end the build."""
    result = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, encoding="utf-8")
    if result.returncode:
        sys.exit(f"{result.stdout}error: this step failed: {' '.join(map(str, command[:4]))} ...")
    return result.stdout


def pip_install(target: Path, *arguments: str | Path) -> None:
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-compile",
        "--no-warn-conflicts",
        "-t",
        target,
        *arguments,
    )


def remove(paths: Iterable[Path]) -> None:
    for path in list(paths):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
