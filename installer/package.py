"""Build the workstation package for this operating system, in dist/. Needs git, micromamba and the project's tools."""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

from recipe import application, archive, interpreter, licences, linking, trimming
from recipe.release import ROOT, Release


def build(work: Path, out: Path, compression: int) -> Path:
    release, started = Release(work / "release"), time.monotonic()

    def step(text: str) -> None:
        print(f"{time.monotonic() - started:4.0f} s  {text}", file=sys.stderr, flush=True)

    step("Fetching Python and the system libraries")
    interpreter.create(environment := work / "environment")
    step("Installing the app and its packages")
    application.install(release, work / "source")
    step("Exporting the starter model")
    application.ship_starter(release)
    application.add_icons(release)
    step("Removing what is not used")
    interpreter.add(release, environment)
    trimming.trim(release, trimming.modules_in_use(release))
    if sys.platform == "linux":
        linking.keep_linked_libraries(release)
    step("Gathering the licences")
    licences.gather(release, environment, work / "licence-texts")
    step("Testing what is left")
    release.self_test()
    step("Compressing")
    package = archive.write(release, work, out, compression)
    step(f"Done: {package.stat().st_size / 1e6:.0f} MB, and {release.size() / 1e6:.0f} MB installed")
    return package


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "dist", metavar="DIR", help="where the package goes")
    parser.add_argument(
        "--compression", type=int, choices=range(10), default=6, metavar="0-9", help="0 is quickest (default: 6)"
    )
    options = parser.parse_args()
    if sys.platform not in ("linux", "win32"):
        sys.exit("error: the package is for Linux and Windows; elsewhere, use pip")
    tools = ["git", "micromamba", *(["ldd", "strip"] if sys.platform == "linux" else [])]
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        sys.exit(f"error: building the package needs these programs: {', '.join(missing)}")
    with tempfile.TemporaryDirectory(prefix="stn-package-") as work:
        print(build(Path(work).resolve(), options.out, options.compression))


if __name__ == "__main__":
    main()
