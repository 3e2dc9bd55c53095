"""Check, convert, split or synthesise a data set."""

import argparse
import json
from pathlib import Path

import numpy as np

from engine import cli
from engine.data.audit import audit
from engine.data.formats.export import ExportFormat, export_dataset
from engine.data.phantom.files import write_phantoms
from engine.data.phantom.nodule import random_nodule
from engine.data.sources import TABLE_NAME, read_dataset
from engine.data.splits import make_splits, write_splits
from engine.data.survey import survey_labelled
from engine.data.table import write_table
from engine.errors import UserError
from engine.progress import progress

_SEEDS_APART = 100_000


def check(options: argparse.Namespace) -> None:
    """Report every bad row, class counts, duplicates, rule conflicts and wrong levels, as JSON."""
    report = audit(options.data, cli.layout_of(options))
    print(json.dumps(report, indent=2, ensure_ascii=False))
    if faults := report["bad_rows"] + report["rule_conflicts"]:
        raise UserError(f"{len(faults)} to put right before training, starting with {faults[0]}")


def convert(options: argparse.Namespace) -> None:
    """Write data as a table with our columns and words, or as COCO, YOLO, masks or nnU-Net."""
    dataset = read_dataset(options.data, cli.layout_of(options))
    notes = list(dataset.notes)
    if options.format == "table":
        write_table(_new_file(options.out), dataset.samples)
    else:
        notes += export_dataset(dataset, options.out, ExportFormat(options.format))
    for note in notes:
        cli.say(note)
    print(options.out)


def split(options: argparse.Namespace) -> None:
    """Save a split by patient, 10:1:1 or k-fold, for `--splits`."""
    out = _new_file(options.out)
    found = survey_labelled(read_dataset(options.data, cli.layout_of(options)))
    if options.folds == 1:
        raise UserError("--folds must be 2 or more")
    unseen = np.zeros(len(found.samples), bool)
    write_splits(
        out, found.samples, make_splits(found.samples, found.groups, options.folds, 1, abs(options.seed), unseen)
    )
    print(out)


def phantom(options: argparse.Namespace) -> None:
    """Write synthetic pairs, their label table and their outlines."""
    if options.count > _SEEDS_APART:
        raise UserError(f"the limit is {_SEEDS_APART} nodules")
    cli.check_unused(options.out)
    first = (options.seed - 1) * _SEEDS_APART + 1
    seeds = progress("Simulating", range(first, first + options.count))
    write_phantoms(options.out, map(random_nodule, seeds), options.format)
    print(options.out / TABLE_NAME)


def _new_file(path: Path) -> Path:
    if path.exists():
        raise UserError(f"{path} already exists; choose a new name")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m engine.dataset", description=__doc__)
    choices = parser.add_subparsers(required=True, metavar="JOB")
    jobs = {job: choices.add_parser(job.__name__, help=job.__doc__) for job in (check, convert, split, phantom)}
    for job, own in jobs.items():
        own.set_defaults(job=job)
        if job is not phantom:
            cli.add_data_options(own)
        if job is not check:
            own.add_argument("--out", type=Path, required=True, metavar="PATH")
    jobs[convert].add_argument(
        "--format", "--to", type=str.lower, choices=["table", *map(str, ExportFormat)], default="table"
    )
    jobs[split].add_argument("--folds", type=cli.positive, help="without it, 10:1:1")
    jobs[split].add_argument("--seed", type=int, default=0)
    jobs[phantom].add_argument("--count", type=cli.positive, default=60, help="how many nodules (default 60)")
    jobs[phantom].add_argument("--format", choices=["dcm", "png"], default="dcm")
    jobs[phantom].add_argument("--seed", type=cli.positive, default=1, help="different seeds share no nodule")
    options = parser.parse_args()
    options.job(options)


if __name__ == "__main__":
    cli.run(main)
