"""Make data sets."""

import argparse
from pathlib import Path

from tqdm import tqdm

from engine import cli
from engine.data.phantom.files import write_phantoms
from engine.data.phantom.nodule import random_nodule
from engine.data.sources import TABLE_NAME
from engine.errors import UserError

_SEEDS_APART = 100_000


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m engine.dataset", description=__doc__)
    phantom = parser.add_subparsers(required=True, dest="job").add_parser(
        "phantom", help="write synthetic pairs, their label table and their outlines"
    )
    phantom.add_argument("--out", type=Path, required=True, metavar="DIR")
    phantom.add_argument("--count", type=cli.positive, default=60, help="how many nodules (default 60)")
    phantom.add_argument("--format", choices=["dcm", "png"], default="dcm")
    phantom.add_argument("--seed", type=cli.positive, default=1, help="sets with different seeds share no nodule")
    options = parser.parse_args()

    if options.count > _SEEDS_APART:
        raise UserError(f"the limit is {_SEEDS_APART} nodules")
    if options.out.exists() and any(options.out.iterdir()):
        raise UserError(f"{options.out}: the folder is not empty; choose a new one")
    first = (options.seed - 1) * _SEEDS_APART + 1
    seeds = tqdm(range(first, first + options.count), "Simulating", unit="pair", disable=None)
    write_phantoms(options.out, map(random_nodule, seeds), options.format)
    print(options.out / TABLE_NAME)


if __name__ == "__main__":
    cli.run(main)
