"""The project itself: its wheel, the packages that reading needs, the starter's graphs and the icons."""

import shutil
import sys
from collections.abc import Iterable
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from recipe.release import ROOT, WINDOWS, Release, pip_install, remove, run

# These only make graphs, train, or fetch an encoder. The package has the graphs.
_LEFT_OUT = {"huggingface-hub", "onnxscript", "timm", "torch", "torchvision"}


def needed_for_reading(requirements: Iterable[str]) -> list[str]:
    return [
        str(each)
        for each in map(Requirement, requirements)
        if canonicalize_name(each.name) not in _LEFT_OUT and (not each.marker or each.marker.evaluate({"extra": ""}))
    ]


def install(release: Release, source: Path) -> None:
    # From a copy, since setuptools would add whatever an earlier build left in the clone's build/.
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(ROOT / name, source / name)
    pip_install(release.packages, "--no-deps", source)
    _check_complete(release, source)
    remove([release.packages / "bin"])  # they name the build's Python
    # The versions that the tests ran with, and that export the graphs.
    tested = source / "tested-versions.txt"
    tested.write_text(
        "".join(f"{each.name}=={each.version}\n" for each in distributions() if each.name not in _LEFT_OUT)
    )
    wanted = needed_for_reading(release.distribution("stn-viewer").requires or ())
    pip_install(release.packages, "--only-binary=:all:", "--constraint", tested, *wanted)
    remove([release.packages / "bin", *release.packages.glob("*.dist-info/direct_url.json")])


def _check_complete(release: Release, source: Path) -> None:
    for folder, package in {"engine": "engine", "stn_viewer": "stn_viewer", "assets": "stn_assets"}.items():
        for file in filter(Path.is_file, (source / folder).rglob("*")):
            if not (release.packages / package / file.relative_to(source / folder)).exists():
                sys.exit(f"error: the wheel lacks {file.relative_to(source)}; add it to pyproject.toml")


def ship_starter(release: Release) -> None:
    run(sys.executable, "-m", "engine.prepare", "--ship", f"--model={release.starter}", cwd=ROOT)


def add_icons(release: Release) -> None:
    icon = shutil.copy(release.packages / "stn_assets/icon.svg", release.folder)
    if WINDOWS:
        from PySide6.QtCore import QSize
        from PySide6.QtGui import QImageReader

        (reader := QImageReader(str(icon))).setScaledSize(QSize(256, 256))
        if not reader.read().save(str(release.folder / "icon.ico")):
            sys.exit("error: Qt could not convert the icon")
