"""Where things go on Linux: commands in ~/.local/bin, and a freedesktop.org menu entry."""

import fcntl
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from stn_setup.own_files import MARK, is_ours, write_whole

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


def default_prefix() -> Path:
    return Path.home() / ".local/opt/stn-viewer"


def interpreter(release: Path) -> Path:
    return release / "start"


def command_path(name: str) -> Path:
    return Path.home() / ".local/bin" / name


def command_text(release: Path, arguments: Sequence[str]) -> str:
    return f'#!/bin/sh\n# {MARK}\nexec {shlex.join([str(interpreter(release)), *arguments])} "$@"\n'


def add_menu_entry(release: Path) -> None:
    program = _quoted_for_menu(command_path("stn-viewer"))
    icon = str(release / "icon.svg").replace("\\", "\\\\")
    entry = f"""\
# {MARK}
[Desktop Entry]
Type=Application
Name=STN Viewer
Comment=Read thyroid ultrasound by ACR TI-RADS. Research software.
Exec={program} %F
Icon={icon}
Categories=Science;MedicalSoftware;
StartupWMClass=stn-viewer
Actions=demo;

[Desktop Action demo]
Name=Open the demo
Exec={program} --demo
"""
    write_whole(_menu_entry(), entry, 0o644)


def remove_menu_entry() -> None:
    if is_ours(_menu_entry()):
        _menu_entry().unlink()


def lock(file: IO[bytes]) -> None:
    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def flush_to_disk() -> None:
    os.sync()


def is_running(release: Path) -> bool:
    """In a process other than this one."""
    for program in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has ended, or is another user's
            if int(program.name) != os.getpid() and (program / "exe").readlink().is_relative_to(release):
                return True
    return False


def remove_own_release(release: Path) -> None:
    shutil.rmtree(release)


def _menu_entry() -> Path:
    return Path(os.getenv("XDG_DATA_HOME") or Path.home() / ".local/share", "applications/stn-viewer.desktop")


def _quoted_for_menu(program: Path) -> str:
    """An Exec line is unescaped twice: as a string, and then as a command."""
    quoted = re.sub(r'["`$\\]', r"\\\g<0>", str(program))
    return '"' + quoted.replace("\\", "\\\\").replace("%", "%%") + '"'
