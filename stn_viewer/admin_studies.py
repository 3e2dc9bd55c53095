"""`stn-admin`'s jobs for studies."""

import argparse
import json
import os
import signal
import sys
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from engine import cli
from stn_viewer.labelling.models.registry import ModelRegistry
from stn_viewer.workspace.workspace import Workspace


def _serve(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Receive, import and prepare studies, and send reports, as the workspace's receiver.toml says."""
    from stn_viewer.workflow.service.settings import load_service_settings

    settings = load_service_settings(workspace.home)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # all its state is already on disk
    if sys.platform == "linux":
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    from PySide6.QtGui import QGuiApplication

    from stn_viewer.workflow.service.runner import Service

    _fonts = QGuiApplication(["stn-admin"])
    Service(workspace, settings, ModelRegistry(workspace).in_use, options.encoder_weights).run()
    return []


def _prepare(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Read the images of the studies that are not yet prepared, and store their proposals and suggestions."""
    _give_way()
    from stn_viewer.workflow.preparation import Preparation
    from stn_viewer.workflow.waited_model import WaitedModel

    with closing(WaitedModel(ModelRegistry(workspace).in_use(), options.encoder_weights)) as model:
        for study_id in Preparation(workspace, model).prepare_all():
            print(json.dumps({"prepared": study_id}), flush=True)
    return []


def _give_way() -> None:
    """To a window on the same computer. The model process inherits it."""
    import psutil

    psutil.Process().nice(psutil.IDLE_PRIORITY_CLASS if sys.platform == "win32" else 19)


JOBS: tuple[Any, ...] = (_serve, _prepare)


def add_options(jobs: Mapping[Any, argparse.ArgumentParser]) -> None:
    for job in JOBS:
        cli.add_encoder_option(jobs[job])
