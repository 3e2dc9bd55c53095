"""Use the Linux package as an ordinary user would, in a minimal Debian with no network. Run it as root."""

import argparse
import hashlib
import os
import re
import shlex
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from clean_root import DISPLAY, HOME, CleanRoot, bootstrap, isolate

_TOOLS = ("debootstrap", "unshare", "Xvfb", "xdotool", "import", "pdftotext")
_DEMO_SIDE_KEYS = "jlk"
_STARTED = time.monotonic()


def expect(holds: object, claim: str) -> None:
    print(f"{time.monotonic() - _STARTED:4.0f} s  {'ok' if holds else 'FAILED'}: {claim}", flush=True)
    if not holds:
        sys.exit(1)


def soon(condition: Callable[[], object], seconds: float = 60) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.2)
    return True


def xdotool(*arguments: str) -> str:
    return subprocess.run(["xdotool", *arguments], capture_output=True, text=True).stdout.strip()


def window(title: str) -> str:
    return xdotool("search", "--onlyvisible", "--limit", "1", "--name", title)


def press(*keys: str) -> None:
    xdotool("key", "--delay", "400", *keys)


class Visit:
    def __init__(self, root: CleanRoot, out: Path) -> None:
        self.root, self.out = root, out
        self.prefix, self.workspace = root.home / ".local/opt/stn-viewer", root.home / ".local/share/stn-viewer"
        self.menu_entry = root.home / ".local/share/applications/stn-viewer.desktop"

    def install(self) -> None:
        found = self.root.run("sh", "-c", "ls /usr/bin/python* /usr/lib/*/libX11* /usr/share/fonts/*").stdout
        expect(not found, "the root has no Python, X libraries or fonts")
        expect(re.findall(r"(\S+):", self.root.run("cat", "/proc/net/dev").stdout) == ["lo"], "it has no network")
        result = self.root.run("sh", "package.sh")
        expect(result.returncode == 0, f"it installs{result.stderr if result.returncode else ''}")
        expect("research use only" in result.stderr, "the installer states the starter's terms")

    def spoil_upgrades(self) -> None:
        cut = self.root.run("sh", "-c", "head -c 5000000 package.sh >cut.sh; sh cut.sh")
        expect(cut.returncode and "damaged or incomplete" in cut.stderr, "half a package is refused")
        upgrade = self.root.start("sh", "package.sh", quiet=True)
        half_way = soon(lambda: len(list(self.prefix.glob("release-*/packages"))) == 2)
        os.killpg(upgrade.pid, signal.SIGKILL)
        expect(half_way and upgrade.wait() == -signal.SIGKILL, "an upgrade is killed half-way")

    def read_the_demo(self) -> None:
        command = re.findall(r"^Exec=(.*--demo)$", self.menu_entry.read_text(encoding="utf-8"), re.MULTILINE)[0]
        app = self.root.start(*shlex.split(command))
        try:
            expect(soon(lambda: window("STN Viewer")), "the menu entry opens the demo")
            self._sign()
            self._export()
            refusal = self.root.run("stn-uninstall")
            expect(refusal.returncode and "is running" in refusal.stderr, "it will not uninstall while it is open")
        finally:
            subprocess.run(["import", "-window", "root", self.out / "last-screen.png"], check=True)
            os.killpg(app.pid, signal.SIGTERM)
            app.wait()

    def _sign(self) -> None:
        for number, side in enumerate(_DEMO_SIDE_KEYS, 1):
            expect(soon(lambda: self._rows("reads WHERE NOT locked"), 300), "the demo is filled")
            time.sleep(5)
            xdotool("windowfocus", "--sync", window("STN Viewer"))
            press(side)  # a suggestion is recorded only once the read has been edited
            expect(soon(lambda: self._rows("suggestions") >= number, 300), f"nodule {number} gets a suggestion")  # noqa: B023
            press("n", "1", "2", "3", "4", "5")
            if number == 1:
                subprocess.run(["import", "-window", "root", self.out / "suggestions.png"], check=True)
            press("ctrl+Tab")
        signed = self._rows("reports")
        self._in_dialog("ctrl+Return", "Sign")
        press("Return")
        expect(
            soon(lambda: self._rows("reports") > signed),
            "the suggestions are accepted and signed, by keys",
        )

    def _export(self) -> None:
        self._in_dialog("ctrl+e", "Save the report")
        press("Return")  # the dialog starts in the home folder
        expect(soon(lambda: any(self.root.home.glob("[!.]*/report.pdf"))), "Ctrl+E writes a PDF")
        pdf = shutil.copyfile(next(self.root.home.glob("*/report.pdf")), self.out / "report.pdf")
        text = " ".join(subprocess.check_output(["pdftotext", pdf, "-"], text=True).split())
        expect("PHANTOM-1" in text and re.search(r"TR[1-5]", text), "the PDF names the patient and a level")

    def _in_dialog(self, key: str, title: str) -> None:
        """There is no window manager to move the focus."""
        xdotool("windowfocus", "--sync", window("STN Viewer"))
        press(key)
        expect(soon(lambda: window(title)), f"{key} opens its dialog")
        xdotool("windowfocus", "--sync", window(title))
        time.sleep(1)

    def _rows(self, selection: str) -> int:
        address = f"{(self.workspace / 'demo/workspace.sqlite3').as_uri()}?mode=ro"
        with suppress(sqlite3.OperationalError), closing(sqlite3.connect(address, uri=True)) as database:
            return database.execute(f"SELECT count(*) FROM {selection}").fetchone()[0]
        return 0

    def upgrade(self) -> None:
        old, before = set(self.prefix.glob("release-*")), self._workspace_hashes()
        expect(self.root.run("sh", "package.sh").returncode == 0, "it upgrades")
        new = set(self.prefix.glob("release-*"))
        expect(len(new) == 1 and not new & old, "the old and the half-installed releases are gone")
        expect(self._workspace_hashes() == before, "the upgrade left the workspace as it was")

    def use_the_commands(self) -> None:
        reports = self.root.run("stn-admin", "--home", f"{HOME}/.local/share/stn-viewer/demo", "export-reports", "all")
        expect(
            len(list(self.root.home.glob("all/*/report.pdf"))) == self._rows("reports"), f"all export{reports.stderr}"
        )
        self.root.run("stn-python", "-m", "engine.dataset", "phantom", "--count", "2", "--out", "phantoms")
        predicted = self.root.run("stn-python", "-m", "engine.predict", "--data", "phantoms/labels.csv")
        expect(predicted.stdout.count('"features"') == 2, f"engine.predict runs{predicted.stderr}")
        training = self.root.run("stn-python", "-m", "engine.train", "--data", "phantoms/labels.csv", "--out", "model")
        reason = training.stderr.strip()
        expect(training.returncode and re.fullmatch("error: .*pip install.*", reason), f"training says: {reason}")

    def uninstall(self) -> None:
        before = self._workspace_hashes()
        expect(self.root.run("stn-uninstall").returncode == 0, "it uninstalls")
        left = [path for path in (self.prefix, self.menu_entry, *self.root.home.glob(".local/bin/*")) if path.exists()]
        expect(not left, "the program, its commands and its menu entry are gone")
        expect(before and self._workspace_hashes() == before, "the workspace is as it was")

    def _workspace_hashes(self) -> dict[Path, bytes]:
        return {
            file: hashlib.sha256(file.read_bytes()).digest() for file in self.workspace.rglob("*") if file.is_file()
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", type=Path, help="the .sh file; screenshots and the PDF go in check/ beside it")
    parser.add_argument(
        "--root", type=Path, default=Path("/var/cache/stn-viewer/debian"), metavar="DIR", help="made once, and kept"
    )
    options = parser.parse_args()
    if missing := [tool for tool in _TOOLS if not shutil.which(tool)]:
        sys.exit(f"error: this needs {', '.join(missing)}; install debootstrap xvfb xdotool imagemagick poppler-utils")
    if os.geteuid() or not options.package.is_file():
        sys.exit("error: run this as root, with a package that exists")
    bootstrap(options.root)
    isolate()
    (out := options.package.parent / "check").mkdir(exist_ok=True)
    os.environ["DISPLAY"] = DISPLAY
    with tempfile.TemporaryDirectory(prefix="stn-check-") as homes:
        root = CleanRoot(options.root, Path(homes))
        shutil.copyfile(options.package, root.home / "package.sh")
        visit = Visit(root, out)
        visit.install()
        visit.spoil_upgrades()
        visit.read_the_demo()
        visit.upgrade()
        visit.use_the_commands()
        visit.uninstall()
    print(f"Passed. Look at the screenshots and the PDF in {out}")


if __name__ == "__main__":
    main()
