"""A minimal Debian with one ordinary user, a screen and no network."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

DISPLAY = ":9"
HOME = "/home/Dr Zoë 李"  # a space and other scripts, which paths must survive
_USER = 1000


def bootstrap(folder: Path) -> None:
    if (folder / "etc/debian_version").exists() and not (folder / "debootstrap").exists():
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    if subprocess.call(["debootstrap", "--variant=minbase", "bookworm", folder]):
        sys.exit(f"error: debootstrap failed; remove {folder} and try again")


def isolate() -> None:
    """Runs this program again in namespaces of its own, so that its mounts and processes end with it."""
    if os.getenv("STN_ISOLATED") != "1":
        unshare = ["unshare", "--net", "--mount-proc", "--pid", "--kill-child"]
        os.execvpe(unshare[0], [*unshare, sys.executable, *sys.argv], os.environ | {"STN_ISOLATED": "1"})


class CleanRoot:
    """Only after `isolate`. The user's home is new, and is kept in `homes`."""

    def __init__(self, folder: Path, homes: Path) -> None:
        self._folder, self.home = folder, homes / Path(HOME).name
        homes.chmod(0o755)
        self.home.mkdir()
        shutil.chown(self.home, _USER, _USER)
        accounts = (folder / "etc/passwd").read_text(encoding="utf-8") + f"reader:x:{_USER}:{_USER}::{HOME}:/bin/sh\n"
        (homes / "passwd").write_text(accounts, encoding="utf-8")
        for mount in (
            ["--bind", str(homes), f"{folder}/home"],
            ["--bind", f"{homes}/passwd", f"{folder}/etc/passwd"],
            ["-t", "proc", "proc", f"{folder}/proc"],
            ["-t", "tmpfs", "-o", "noexec", "tmpfs", f"{folder}/tmp"],
        ):
            subprocess.run(["mount", *mount], check=True)
        # Its only socket is an abstract one, which belongs to our network namespace and needs no file in the root.
        screen = ["Xvfb", DISPLAY, "-screen", "0", "1600x900x24", "-nolisten", "unix", "-nolock", "-noreset"]
        self._screen = subprocess.Popen(screen, stderr=subprocess.DEVNULL)

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(self._as_user(command), capture_output=True, encoding="utf-8", errors="replace")

    def start(self, *command: str, quiet: bool = False) -> subprocess.Popen[bytes]:
        errors = subprocess.DEVNULL if quiet else None
        return subprocess.Popen(self._as_user(command), stderr=errors, start_new_session=True)

    def _as_user(self, command: tuple[str, ...]) -> list[str]:
        environment = [f"HOME={HOME}", f"PATH={HOME}/.local/bin:/usr/bin:/bin", f"DISPLAY={DISPLAY}", "LANG=C.UTF-8"]
        chroot = ["chroot", f"--userspec={_USER}:{_USER}", "--groups=", str(self._folder)]
        return [*chroot, "env", "--ignore-environment", f"--chdir={HOME}", *environment, *command]
