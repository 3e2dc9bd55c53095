"""Public sets as they are released: what their folders mean, and whom to credit."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from engine.data.formats.marks import read_text
from engine.data.outcome import Outcome
from engine.data.sheets import read_rows
from engine.errors import UserError, located

_CODES = {"0": Outcome.BENIGN.value, "1": Outcome.MALIGNANT.value}  # in both TN5000 and TN3K
_TN5000_CREDIT = (
    "Zhang, Liu, Han, Niu and Sun, “TN5000: An Ultrasound Image Dataset for Thyroid Nodule Detection and "
    "Classification”, Scientific Data 12:1437 (2025); data at doi 10.6084/m9.figshare.28455641. "
    "Boxed by that study's radiologists."
)
_TN3K_CREDIT = "Gong et al., ISBI 2021, doi 10.1109/ISBI48211.2021.9434087, with outcomes from their MICCAI 2022 paper."
_TN3K_TERMS = "TN3K states no licence, so this model is for research use only."


@dataclass(frozen=True)
class Release:
    name: str
    credit: str
    terms: str = ""
    classes: Mapping[str, str] = field(default_factory=dict)


def release_in(root: Path, files: list[Path]) -> Release | None:
    folders = {path.parent for path in files}
    voc = [folder.resolve() for folder in folders if folder.name == "JPEGImages"]
    # Any VOC set may number its classes, so only the name says that 0 and 1 are outcomes.
    if voc and all("tn5000" in "/".join(folder.parts[-4:]).lower() for folder in voc):
        return Release("TN5000", _TN5000_CREDIT, classes=_CODES)
    if {"trainval-image", "test-image"} & {folder.name for folder in folders} and (
        "tn3k" in root.resolve().name.lower() or any(path.name.startswith(("tn3k-", "label4")) for path in files)
    ):
        return Release("TN3K", _TN3K_CREDIT, _TN3K_TERMS)
    return None


def image_facts(root: Path, files: list[Path], images: list[Path]) -> dict[Path, dict[str, str]]:
    """What a folder says of whole images: TN3K's lists of outcomes, VOC's splits, and folders named for an outcome."""
    facts: dict[Path, dict[str, str]] = {image: {} for image in images}
    splits: dict[tuple[Path, str], str] = {}
    for path in files:
        if match := re.fullmatch(r"label4(\w+)\.csv", path.name):
            with located(path):
                for number, (name, *rest) in read_rows(path, lambda cells: len(cells) == 2):
                    if (image := path.parent / f"{match[1]}-image" / name) in facts:
                        if not rest or rest[0] not in _CODES:
                            raise UserError(f"row {number} is not an image's name, then 0 or 1")
                        facts[image]["outcome"] = _CODES[rest[0]]
        elif path.parts[-3:-1] == ("ImageSets", "Main") and path.name in ("train.txt", "val.txt", "test.txt"):
            with located(path):
                splits |= {(path.parents[2], stem): path.stem for stem in read_text(path).split()}
    for image, own in facts.items():
        if split := splits.get((image.parent.parent, image.stem)):
            own["split"] = split
        if len(named := {part.lower() for part in image.relative_to(root).parent.parts} & set(Outcome)) == 1:
            own.setdefault("outcome", named.pop())
    return facts
