"""`stn-admin`'s jobs for studies."""

import argparse
import json
import sys
from collections.abc import Mapping
from typing import Any

from engine import cli
from stn_viewer.labelling.models.registry import ModelRegistry
from stn_viewer.workspace.workspace import Workspace


def _prepare(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Read the images of the studies that are not yet prepared, and store their proposals and suggestions."""
    _give_way()
    from stn_viewer.workflow.preparation import Preparation

    preparation = Preparation(workspace, ModelRegistry(workspace).in_use(), options.encoder_weights)
    for study_id in preparation.prepare_all():
        print(json.dumps({"prepared": study_id}), flush=True)
    return []


def _give_way() -> None:
    """To a window on the same computer. Threads that start later inherit it."""
    import psutil

    psutil.Process().nice(psutil.IDLE_PRIORITY_CLASS if sys.platform == "win32" else 19)


JOBS: tuple[Any, ...] = (_prepare,)


def add_options(jobs: Mapping[Any, argparse.ArgumentParser]) -> None:
    cli.add_encoder_option(jobs[_prepare])
