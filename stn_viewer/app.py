"""Read thyroid ultrasound with ACR TI-RADS suggestions."""

import argparse
import gc
import os
import signal
import sys
from contextlib import closing
from pathlib import Path

from engine import cli
from engine.errors import UserError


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
    try:
        from PySide6.QtWidgets import QApplication
    except ImportError as error:
        raise UserError(f"Qt cannot start ({error}); `python installer/run.py setup` names what to install") from None
    from stn_viewer.store.workspace import Workspace, default_home
    from stn_viewer.ui.desk import Desk
    from stn_viewer.ui.main_window import MainWindow
    from stn_viewer.ui.model_client import ModelClient
    from stn_viewer.ui.theme import apply_theme

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # every edit is already on disk
    home = options.home or default_home()
    with closing(Workspace(home / "demo" if options.demo else home)) as workspace:
        application = QApplication(["stn-viewer"])
        apply_theme(application)
        desk = Desk(workspace, ModelClient(options.model or workspace.models.in_use(), options.encoder_weights))
        window = MainWindow(desk, demo=options.demo)
        window.show()
        if options.paths:
            window.importer.open_paths(options.paths)
        elif last := workspace.last_edited():
            desk.open_study(*last)
        elif options.demo:
            from stn_viewer.demo import fill_demo

            desk.open_with(lambda: (fill_demo(workspace), None), "Simulating the demo's images…")
        if options.annotate:
            window.annotate()
        gc.freeze()  # so that later collections, which stall the window, need not walk them
        gc.enable()
        application.exec()


def main() -> None:
    cli.run(_launch)
