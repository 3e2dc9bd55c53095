"""Read thyroid ultrasound with ACR TI-RADS suggestions."""

import argparse
import gc
import os
import signal
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from engine import cli
from engine.errors import UserError

if TYPE_CHECKING:
    from stn_viewer.workspace.workspace import Workspace


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="stn-viewer", description=__doc__, epilog=cli.RESEARCH_NOTICE)
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH", help="a folder, DICOMDIR or zip; or one nodule's views"
    )
    parser.add_argument("--demo", action="store_true", help="synthetic patients, in the workspace's demo folder")
    parser.add_argument("--home", type=Path, metavar="DIR", help="the workspace (default: your data folder)")
    parser.add_argument("--annotate", action="store_true", help="start in the annotators' window")
    parser.add_argument("--model", type=Path, metavar="DIR", help="a model folder (default: the workspace's own)")
    cli.add_encoder_option(parser)
    return parser


def _launch() -> None:
    options = _parser().parse_args()
    if sys.platform == "linux" and not any(map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        raise UserError("there is no screen to open a window on: DISPLAY is not set")
    gc.disable()  # start-up makes many objects and no garbage
    # pydicom imports it where it can, for downloads that the app never makes. That would delay the first image.
    sys.modules["requests"] = None  # type: ignore[assignment]
    try:
        from PySide6.QtWidgets import QApplication
    except ImportError as error:
        raise UserError(f"Qt cannot start ({error}); `python installer/run.py setup` names what to install") from None
    from stn_viewer.reading.sessions.reading import ReadingSession
    from stn_viewer.ui.kit.dialogs import keep_dialog_settings_in
    from stn_viewer.ui.kit.loop import QtLoop
    from stn_viewer.ui.kit.theme import apply_theme
    from stn_viewer.ui.launching import launch
    from stn_viewer.ui.reading.main_window import MainWindow
    from stn_viewer.workspace.layout import QT_SETTINGS_FOLDER, default_home
    from stn_viewer.workstation import Workstation

    def open_workspace() -> "Workspace":
        sys.modules.pop("requests", None)  # DICOMweb needs it
        from stn_viewer.workspace.workspace import Workspace

        return opened.enter_context(closing(Workspace(home)))

    def give_up(cause: str) -> None:
        failures.append(cause)
        application.exit()  # without closing the window, which would write into the workspace

    def settle() -> None:
        if options.annotate:
            window.annotate()
        gc.freeze()  # so that later collections, which stall the window, need not walk them
        gc.enable()

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # every edit is already on disk
    home = (options.home or default_home()) / ("demo" if options.demo else "")
    keep_dialog_settings_in(home / QT_SETTINGS_FOLDER)
    application, failures = QApplication(["stn-viewer"]), list[str]()
    with ExitStack() as opened:
        station = Workstation(home, open_workspace, QtLoop(), options.encoder_weights)
        window = MainWindow(ReadingSession(station), demo=options.demo)
        apply_theme(application)  # only now, or each widget would be styled again whenever it got a new parent
        launch(window, options.paths, options.model, give_up)
        station.ready.connect(settle)
        application.exec()
    if failures:
        raise UserError(failures[0])


def main() -> None:
    cli.run(_launch)
