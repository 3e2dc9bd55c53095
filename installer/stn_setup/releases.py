"""Each install gets a folder of its own. The commands turn to it only once it is whole and has passed its test."""

import re
import secrets
import shutil
import subprocess
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import distributions
from pathlib import Path

from stn_setup import system
from stn_setup.own_files import SetupError, check_free, is_ours, write_whole

PAYLOAD = "packages.tar.xz"
_RELEASE = re.compile(r"release-[0-9a-f]{8}")
_LOCK = "setup.lock"


def install(unpacked: Path, prefix: Path) -> Path:
    if prefix.is_relative_to(unpacked):
        raise SetupError(f"{prefix} is inside the package's own folder; choose another --prefix")
    prefix.mkdir(parents=True, exist_ok=True)
    with _alone_in(prefix):
        release = prefix / f"release-{secrets.token_hex(4)}"
        try:
            _unpack(unpacked, release)
            commands = _commands(release)
            for path in commands:
                check_free(path)
            _test(release)
            system.flush_to_disk()
        except BaseException:
            shutil.rmtree(release, ignore_errors=True)
            raise
        for path, arguments in commands.items():
            write_whole(path, system.command_text(release, arguments), 0o755)
        system.add_menu_entry(release)
        # One that is still open keeps its files, until the next upgrade.
        for old in _releases(prefix):
            if old != release and not system.is_running(old):
                shutil.rmtree(old, ignore_errors=True)
    return release


def uninstall(release: Path) -> None:
    """Only what the installer wrote, even where the prefix holds other things."""
    prefix = release.parent
    if not _RELEASE.fullmatch(release.name):
        raise SetupError(f"{release} is not an installed copy")
    with _alone_in(prefix):
        if any(map(system.is_running, _releases(prefix))):
            raise SetupError("STN Viewer is running; close it first")
        system.remove_menu_entry()
        for path in filter(is_ours, _commands(release)):
            path.unlink()
        for other in set(_releases(prefix)) - {release}:
            shutil.rmtree(other)
        system.remove_own_release(release)
    (prefix / _LOCK).unlink()
    with suppress(OSError):  # it is not empty
        prefix.rmdir()


def _unpack(unpacked: Path, release: Path) -> None:
    shutil.copytree(unpacked, release, symlinks=True, ignore=shutil.ignore_patterns(PAYLOAD, "install.cmd"))
    with tarfile.open(unpacked / PAYLOAD) as payload:
        payload.extractall(release, filter="data")


def _test(release: Path) -> None:
    command = [str(system.interpreter(release)), "-m", "stn_setup.self_test"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if result.returncode:
        reason = (result.stderr.strip().splitlines() or ["it was stopped"])[-1]
        raise SetupError(f"this release does not run on this computer, so nothing was changed ({reason})")


def _commands(release: Path) -> dict[Path, list[str]]:
    """Each command, and the arguments that it gives to the release's Python."""
    (project,) = distributions(name="stn-viewer", path=[str(release / "packages")])
    scripts = project.entry_points.select(group="console_scripts")
    commands = {each.name: ["-c", f"from {each.module} import {each.attr}; {each.attr}()"] for each in scripts}
    commands |= {"stn-python": [], "stn-uninstall": ["-B", "-m", "stn_setup", "uninstall"]}
    return {system.command_path(name): arguments for name, arguments in commands.items()}


def _releases(prefix: Path) -> list[Path]:
    return [folder for folder in prefix.iterdir() if _RELEASE.fullmatch(folder.name)]


@contextmanager
def _alone_in(prefix: Path) -> Iterator[None]:
    with (prefix / _LOCK).open("wb") as file:
        try:
            system.lock(file)
        except (BlockingIOError, PermissionError):
            raise SetupError(f"another installer is at work in {prefix}") from None
        yield
