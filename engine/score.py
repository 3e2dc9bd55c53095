"""Score a label table by a risk system. Writes CSV: id,points,level,advice."""

import argparse
import csv
import sys
from pathlib import Path

from engine import cli
from engine.data.table import for_spreadsheet, read_table
from engine.errors import Problems, UserError
from engine.tirads import Feature
from engine.tirads.systems import ACR, SYSTEMS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m engine.score", description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--system", type=str.lower, choices=list(SYSTEMS), default=ACR.key, help="(default: acr)")
    cli.add_layout_options(parser)
    options = parser.parse_args()

    system, problems = SYSTEMS[options.system], Problems()
    samples = read_table(
        options.table, cli.layout_of(options), required=[Feature.COMPOSITION], problems=problems, for_scoring=True
    )
    if not samples:
        problems.raise_any()
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["id", "points", "level", "advice"])
    for sample in samples:
        result = system.assess({str(feature): value for feature, value in sample.findings.known().items()}, sample.size)
        if result.missing and result.advice is None:
            cli.say(f"{sample.origin}: not scored, for want of {', '.join(result.missing)}")
        points, level = (result.points, result.category.name) if result.category else (None, None)
        writer.writerow([for_spreadsheet(sample.id), points, level, result.advice])
    for problem in problems.found[:-1]:
        cli.say(f"error: {problem}")
    if problems.found:
        raise UserError(problems.found[-1])


if __name__ == "__main__":
    cli.run(main)
