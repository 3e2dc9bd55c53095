"""Where things go on Windows: commands beside the program, and a Start menu shortcut."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from stn_setup.own_files import MARK, SetupError

__all__ = [
    "add_menu_entry",
    "command_path",
    "command_text",
    "default_prefix",
    "flush_to_disk",
    "interpreter",
    "is_running",
    "lock",
    "remove_menu_entry",
    "remove_own_release",
]

# Paths reach PowerShell in the environment, where nothing needs quoting.
_MAKE_SHORTCUT = (
    "$link = (New-Object -ComObject WScript.Shell).CreateShortcut($env:STN_SHORTCUT);"
    "$link.TargetPath = Join-Path $env:STN_RELEASE 'python/pythonw.exe';"
    "$link.IconLocation = Join-Path $env:STN_RELEASE 'icon.ico';"
    "$link.Arguments = '-m stn_viewer'; $link.Save()"
)
_REMOVE_AFTERWARDS = "Wait-Process -Id $env:STN_PROCESS; Remove-Item -LiteralPath $env:STN_RELEASE -Recurse -Force"
_POWERSHELL = ("powershell", "-NoProfile", "-NonInteractive", "-Command")


def default_prefix() -> Path:
    return Path(os.environ["LOCALAPPDATA"], "Programs/STN Viewer")


def interpreter(release: Path) -> Path:
    return release / "python/python.exe"


def command_path(name: str) -> Path:
    return default_prefix() / "bin" / f"{name}.cmd"


def command_text(release: Path, arguments: Sequence[str]) -> str:
    command = " ".join(f'"{word}"' for word in (interpreter(release), *arguments)).replace("%", "%%")
    # Code page 65001 is UTF-8. cmd reads a line at a time, and by the next this file may be replaced or gone.
    return f"@echo off\nrem {MARK}\nchcp 65001 >nul\n{command} %* & exit /b\n"


def add_menu_entry(release: Path) -> None:
    paths = {"STN_SHORTCUT": str(_shortcut()), "STN_RELEASE": str(release)}
    if subprocess.call([*_POWERSHELL, _MAKE_SHORTCUT], env=os.environ | paths):
        raise SetupError(f"PowerShell could not write {_shortcut()}; start the app with {command_path('stn-viewer')}")


def remove_menu_entry() -> None:
    _shortcut().unlink(missing_ok=True)


def lock(file: IO[bytes]) -> None:
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)


def flush_to_disk() -> None:
    """Windows lets only an administrator flush a whole disk."""


def is_running(release: Path) -> bool:
    """In a process other than this one. Windows refuses to open a running program for writing."""
    try:
        for program in release.glob("python/python*.exe"):
            if not program.samefile(sys.executable):
                program.open("r+b").close()
    except PermissionError:
        return True
    return False


def remove_own_release(release: Path) -> None:
    """A running program cannot be deleted, so another waits for this one to end."""
    given = {"STN_PROCESS": str(os.getpid()), "STN_RELEASE": str(release)}
    subprocess.Popen([*_POWERSHELL, _REMOVE_AFTERWARDS], env=os.environ | given, cwd=release.anchor)


def _shortcut() -> Path:
    return Path(os.environ["APPDATA"], "Microsoft/Windows/Start Menu/Programs/STN Viewer.lnk")
