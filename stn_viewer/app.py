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
    # pydicom would import it where it is installed, for downloads that the app never makes.
    sys.modules["requests"] = None  # type: ignore[assignment]
    try:
        from PySide6.QtWidgets import QApplication
    except ImportError as error:
        raise UserError(f"Qt cannot start ({error}); `python installer/run.py setup` names what to install") from None
    from stn_viewer.ui.kit.theme import apply_theme
    from stn_viewer.ui.launching import launch
    from stn_viewer.ui.model.client import ModelClient
    from stn_viewer.ui.reading.desk import Desk
    from stn_viewer.ui.reading.main_window import MainWindow
    from stn_viewer.workspace.layout import default_home

    def open_workspace() -> "Workspace":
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
    application, failures = QApplication(["stn-viewer"]), list[str]()
    with ExitStack() as opened:
        window = MainWindow(Desk(home, open_workspace, ModelClient(options.encoder_weights)), demo=options.demo)
        apply_theme(application)  # only now, or each widget would be styled again whenever it got a new parent
        launch(window, options.paths, options.model, give_up)
        window.desk.ready.connect(settle)
        application.exec()
    if failures:
        raise UserError(failures[0])


def main() -> None:
    cli.run(_launch)
