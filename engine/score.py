"""Score a label table by ACR TI-RADS. Writes CSV: id,points,level,advice."""

import argparse
import csv
import sys
from pathlib import Path

from engine import cli
from engine.data.table import for_spreadsheet, read_table
from engine.tirads import Feature, recommend, score


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m engine.score", description=__doc__)
    parser.add_argument("table", type=Path)
    cli.add_layout_options(parser)
    options = parser.parse_args()

    samples = read_table(options.table, cli.layout_of(options), required=[Feature.COMPOSITION])
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["id", "points", "level", "advice"])
    for sample in samples:
        result = score(sample.findings)
        advised = recommend(result, sample.size)
        if advised is None:
            cli.say(f"{sample.origin}: not scored, for want of {', '.join(result.missing)}")
        name = for_spreadsheet(sample.id)
        writer.writerow([name, result.points if result.level else "", result.level, advised and advised.advice])


if __name__ == "__main__":
    cli.run(main)
