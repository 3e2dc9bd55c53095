"""Work on a workspace without a window."""

import argparse
from contextlib import closing
from pathlib import Path

from engine import cli
from stn_viewer.demo import fill_demo
from stn_viewer.store.workspace import Workspace, default_home


def _administer() -> None:
    parser = argparse.ArgumentParser(prog="stn-admin", description=__doc__)
    parser.add_argument("--home", type=Path, metavar="DIR", help="the workspace (default: the demo's own)")
    parser.add_subparsers(required=True, dest="job").add_parser("demo", help="add synthetic patients")
    options = parser.parse_args()

    with closing(Workspace(options.home or default_home() / "demo")) as workspace:
        fill_demo(workspace)
        print(workspace.home)


def main() -> None:
    cli.run(_administer)
