"""Read the labels, calipers and read-outs in a study's images. Writes one JSON line for each study."""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engine import cli
from engine.assembly.grouping import assemble
from engine.assembly.reading import FindNodules, ImageReader
from engine.assembly.records import Assembly, Axis, ImageReading, ReportReading, Structure
from engine.assembly.report import open_report
from engine.assembly.text.labels import Words
from engine.assets import starter_folder
from engine.errors import UserError
from engine.files import natural
from engine.imaging.formats.files import open_scan
from engine.imaging.scan import Identity, NoImage
from engine.progress import progress
from engine.threads import worked_ahead

_MOST_FILES = 20_000
_NOT_IMAGES = (".txt", ".csv", ".json", ".xml", ".html", ".htm", ".pdf", ".md", ".ini", ".inf", ".db", ".exe", ".toml")


@dataclass
class _Study:
    identities: list[Identity] = field(default_factory=list)
    images: list[tuple[str, str, ImageReading]] = field(default_factory=list)  # order, name, reading
    reports: list[ReportReading] = field(default_factory=list)

    def takes(self, identity: Identity) -> bool:
        return all(
            (identity.is_blank and other.is_blank)
            or (
                (identity.study_uid, identity.study_date) == (other.study_uid, other.study_date)
                and identity.same_patient(other)
            )
            for other in self.identities
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m engine.assemble", description=__doc__, epilog=cli.RESEARCH_NOTICE)
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="files or folders; stills are one study")
    parser.add_argument("--words", type=Path, metavar="FILE", help="a TOML file of your own label words")
    parser.add_argument("--no-finder", action="store_true", help="take boxes from the calipers alone, with no model")
    cli.add_model_option(parser)
    options = parser.parse_args()
    files, words = _files(options.paths), Words(options.words)
    reader = ImageReader(None if options.no_finder else _finder(options.model), words)

    def read(path: Path) -> tuple[Identity, str, ImageReading | ReportReading]:
        if report := open_report(path, words):
            return report[0], "", report[1]
        scan = open_scan(path)
        return scan.identity, scan.order, reader.read(scan)

    studies: list[_Study] = []
    bad_input = False
    for name, job in zip(progress("Reading", list(files)), worked_ahead(read, files.values()), strict=True):
        try:
            identity, order, reading = job.result()
        except NoImage:
            continue
        except UserError as error:
            cli.say(f"error: {error}")
            bad_input = True
            continue
        if not (study := next((each for each in studies if each.takes(identity)), None)):
            studies.append(study := _Study())
        study.identities += [identity] * (identity not in study.identities)
        if isinstance(reading, ReportReading):
            study.reports.append(reading)
        else:
            study.images.append((order, name, reading))
    if not studies and not bad_input:
        raise UserError(f"there is no image in {', '.join(map(str, options.paths))}")
    for study in studies:
        readings = {name: reading for _, name, reading in sorted(study.images, key=lambda each: each[0])}
        described = as_json(assemble(readings, study.reports))
        print(json.dumps({"study": study.identities[0].study_uid or None, **described}), flush=True)
    if bad_input:
        sys.exit(1)


def _files(paths: Sequence[Path]) -> dict[str, Path]:
    """By the names that the output gives them: as typed, or from the folder that was typed."""
    named: dict[Path, str] = {}
    for path in paths:
        if not path.is_dir():
            named.setdefault(path, str(path))
            continue
        for file in sorted(path.rglob("*"), key=lambda each: natural(str(each))):
            inside = file.relative_to(path)
            hidden = any(part.startswith(".") for part in inside.parts)
            if file.is_file() and not hidden and file.suffix.lower() not in _NOT_IMAGES:
                named.setdefault(file, inside.as_posix())
    if len(named) > _MOST_FILES:
        raise UserError(f"there are {len(named)} files; the limit is {_MOST_FILES}")
    uses = Counter(named.values())
    return {name if uses[name] == 1 else str(file): file for file, name in named.items()}


def _finder(model: Path) -> FindNodules | None:
    from engine.inference.finding import Finder
    from engine.inference.predictor import Predictor

    try:
        predictor = Predictor(model, None, cli.tell, "cpu")
        return Finder.of(predictor.manifest, predictor.runtime).propose
    except UserError as error:
        if model != starter_folder():
            raise
        cli.say(f"Boxes come from the calipers alone: {error}")
        return None


def as_json(assembly: Assembly) -> dict[str, Any]:
    def whole(structure: Structure) -> dict[str, Any]:
        checked = {axis: structure.sizes[axis].checked if axis in structure.sizes else None for axis in Axis}
        return {"size_mm": structure.size_mm, "checked": checked, **structure.model_dump(mode="json")}

    lobes = {"right": assembly.right_lobe, "left": assembly.left_lobe}
    gland = lobes | {"isthmus": assembly.isthmus}
    return {
        "images": [image.model_dump(mode="json") for image in assembly.images],
        "nodules": list(map(whole, assembly.nodules)),
        "lobes": {side: lobe and lobe.size_mm for side, lobe in lobes.items()},
        "isthmus_mm": assembly.isthmus and assembly.isthmus.size_mm[Axis.DEPTH],
        "gland": {part: structure and whole(structure) for part, structure in gland.items()},
        "nodes": list(map(whole, assembly.nodes)),
        "unassigned": list(map(whole, assembly.unassigned)),
        "not_understood": assembly.not_understood,
    }


if __name__ == "__main__":
    cli.run(main)
