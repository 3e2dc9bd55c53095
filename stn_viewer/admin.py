"""Work on a workspace without a window."""

import argparse
import json
import os
import sys
from contextlib import closing
from pathlib import Path

from engine import cli
from engine.errors import Problems, UserError
from stn_viewer.store.workspace import DATABASE_FILE, Workspace, default_home


def _demo(workspace: Workspace, _options: argparse.Namespace) -> list[str]:
    """Add synthetic patients."""
    from stn_viewer.demo import fill_demo

    fill_demo(workspace)
    print(workspace.home)
    return []


def _import(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Add files, folders, DICOMDIRs or zips. What is there already is not added again."""
    result = workspace.intake.studies(options.paths)
    counts = {"added": result.added, "already_there": result.already_there, "failed": len(result.failures)}
    print(json.dumps({"studies": len(result.study_ids), **counts}))
    return result.failures or ([] if result.study_ids else [f"{options.paths[0]}: it holds no images"])


def _export_reports(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Write every signed report as text, PDF and DICOM, in a folder each."""
    if sys.platform == "linux":
        os.environ["QT_QPA_PLATFORM"] = "offscreen"
    from PySide6.QtGui import QGuiApplication

    from stn_viewer.exchange.bundle import write_bundle

    _fonts = QGuiApplication(["stn-admin"])
    problems = Problems()
    if not (reports := workspace.signed_reports()):
        cli.say("There are no signed reports.")
    for report_id in reports:
        with problems.noted(f"report {report_id}"):
            print(write_bundle(workspace.document(report_id), options.out))
    return problems.found


def _administer() -> None:
    parser = argparse.ArgumentParser(prog="stn-admin", description=__doc__)
    parser.add_argument("--home", type=Path, metavar="DIR", help="the workspace (default: the app's own)")
    choices = parser.add_subparsers(required=True, metavar="JOB")
    names = {"demo": _demo, "import": _import, "export-reports": _export_reports}
    jobs = {job: choices.add_parser(name, help=job.__doc__) for name, job in names.items()}
    for job, own in jobs.items():
        own.set_defaults(job=job)
    jobs[_import].add_argument("paths", nargs="+", type=Path, metavar="PATH")
    jobs[_export_reports].add_argument("out", type=Path, metavar="OUT")
    options = parser.parse_args()

    home = options.home or (default_home() / "demo" if options.job is _demo else default_home())
    if options.job is _export_reports and not (home / DATABASE_FILE).exists():
        raise UserError(f"{home} is not a workspace")
    with closing(Workspace(home)) as workspace:
        failures = options.job(workspace, options)
    if failures:
        sys.exit("\n".join(f"error: {failure}" for failure in failures))


def main() -> None:
    cli.run(_administer)


if __name__ == "__main__":
    main()
