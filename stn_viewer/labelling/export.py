"""The labelling set as a table that `engine.train` reads, with the frozen patients in a folder apart."""

import csv
import hashlib
import json
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from engine.cli import check_unused
from engine.data.groups import fingerprint, lookalikes
from engine.data.sample import Sample, View
from engine.data.sources import ABOUT_FILE, TABLE_NAME
from engine.data.table import for_spreadsheet, write_table
from engine.errors import Problems, UserError
from engine.files import publish
from engine.imaging.crop import Frame
from engine.imaging.formats.raster import write_png
from engine.imaging.suitability import Unsuitable, check_suitable
from engine.progress import progress
from engine.tirads import score
from stn_viewer.labelling.case import Case
from stn_viewer.labelling.deidentify import blanked, box_on_blanked
from stn_viewer.labelling.labels import Stage, Vote, standing
from stn_viewer.labelling.store.label_set import LabelSet, Pseudonyms
from stn_viewer.labelling.store.signed import adopt_signed
from stn_viewer.labelling.test_set import by_patient, is_frozen
from stn_viewer.workspace.folders import scratch_in
from stn_viewer.workspace.workspace import Workspace

TEST_FOLDER, PROVENANCE_FILE = "frozen-test-set", "provenance.csv"


def images_of(cases: Iterable[Case]) -> set[Path]:
    return {view.image.path for case in cases for view in case.views}


def why_left_out(case: Case, withheld_images: Set[Path] = frozenset()) -> str:
    """An image that is withheld must not leave with another nodule that it shows."""
    if not withheld_images.isdisjoint(images_of([case])):
        return "withheld"
    if case.label is None:
        return "unusable" if case.stage is Stage.UNUSABLE else "flagged, or its readers differ"
    return "rule conflict" if score(case.label.findings).conflict else ""


@dataclass
class _Staged:
    samples: dict[int, Sample] = field(default_factory=dict)  # by case
    prints: list[NDArray[np.int8]] = field(default_factory=list)
    owners: list[int] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)


def export_labels(workspace: Workspace, out: Path, *, identified: bool = False) -> dict[str, Any]:
    """`out` appears whole, or not at all. Gives what its `export.json` says."""
    check_unused(out)
    label_set = LabelSet(workspace)
    adopt_signed(workspace, problems := Problems())
    if problems.found:
        raise UserError(problems.found[0])
    if not (cases := label_set.cases()):
        raise UserError("there are no labels to export; import a table, or sign a study")
    out.parent.mkdir(parents=True, exist_ok=True)
    with scratch_in(out.parent) as scratch:
        (folder := scratch / "export").mkdir(mode=0o700)
        staged = _stage(cases, scratch, label_set.pseudonyms(), identified)
        patients = by_patient(cases, lookalikes(staged.prints, staged.owners))
        frozen = {case.case_id: case for patient in patients if is_frozen(patient) for case in patient}
        label_set.freeze(frozen.values())

        training = [sample for case_id, sample in staged.samples.items() if case_id not in frozen]
        testing = [sample for case_id, sample in staged.samples.items() if case_id in frozen]
        _write_part(folder, training)
        if testing:
            _write_part(folder / TEST_FOLDER, testing)
        _write_provenance(folder / PROVENANCE_FILE, staged.samples, label_set.votes())
        tables = b"".join(path.read_bytes() for path in sorted(folder.rglob(TABLE_NAME)))
        digest, exported = (
            hashlib.sha256(tables).hexdigest(),
            [each for each in cases if each.case_id in staged.samples],
        )
        about = {
            "format": 1,
            "version": label_set.version_of(digest),
            "sha256": digest,
            "de_identified": not identified,
            "nodules": len(training),
            "frozen_nodules": len(testing),
            "left_out": dict(staged.left_out),
            "credit": " ".join(sorted({case.credit for case in exported})).strip(),
            "terms": " ".join(sorted({case.terms for case in exported})).strip(),
        }
        (folder / ABOUT_FILE).write_text(json.dumps(about, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
        publish(folder, out)
    return about


def _stage(cases: Sequence[Case], scratch: Path, name: Pseudonyms, identified: bool) -> _Staged:
    staged = _Staged()
    # The headers that tied a patient's nodules together are left behind, so the patient column must do it.
    firsts = {case.case_id: patient[0] for patient in by_patient(cases) for case in patient}
    uses, any_frozen = Counter(case.name for case in cases), any(case.frozen for case in cases)
    withheld = images_of(case for case in cases if case.withheld)
    for place, case in enumerate(progress("Exporting", cases)):
        reason = why_left_out(case, withheld)
        frames = [Frame(view.image.open().scan, view.frame) for view in case.views if case.frozen or not reason]
        if any_frozen:
            staged.prints += map(fingerprint, frames)
            staged.owners += [place] * len(frames)
        if reason := reason or _why_not_ultrasound(frames):
            staged.left_out[reason] += 1
            continue
        assert case.label
        sample, first = case.sample(case.label), firsts[case.case_id]
        if identified:
            own = case.name if uses[case.name] == 1 else f"{case.name} ({case.case_id})"
            sample = replace(sample, id=own, patient=first.patient or name("p", first.key))
        else:
            views = tuple(_blank(view, frame, scratch, name) for view, frame in zip(sample.views, frames, strict=True))
            sample = replace(sample, id=name("n", case.key), patient=name("p", first.key), views=views)
        staged.samples[case.case_id] = sample
    return staged


def _why_not_ultrasound(frames: Sequence[Frame]) -> str:
    """Training refuses another modality by its header, which a PNG will not have."""
    try:
        for frame in frames:
            if frame.scan.modality not in ("", "US"):
                check_suitable(frame, frame.area_box)
    except Unsuitable:
        return "not grey-scale ultrasound"
    return ""


def _blank(view: View, frame: Frame, scratch: Path, name: Pseudonyms) -> View:
    path = scratch / f"{name('i', f'{view.image.name} {view.frame}')}.png"
    if not path.exists():
        pixels = blanked(frame)
        image = Image.fromarray(pixels[..., 0] if (pixels == pixels[..., :1]).all() else pixels)
        write_png(path, image, synthetic=frame.scan.synthetic, compress_level=3)
    return View(path, view.box and box_on_blanked(frame, view.box), view.plane)


def _write_part(folder: Path, samples: Sequence[Sample]) -> None:
    """In the order of their ids, which says nothing of when they were scanned."""
    (images := folder / "images").mkdir(parents=True)
    placed = []
    for sample in sorted(samples, key=lambda sample: sample.id):
        views = (
            replace(view, image=Path(shutil.copyfile(view.image, images / view.image.name))) for view in sample.views
        )
        placed.append(replace(sample, views=tuple(views)))
    write_table(folder / TABLE_NAME, placed)


def _write_provenance(path: Path, samples: dict[int, Sample], votes: dict[int, list[Vote]]) -> None:
    rows = []
    for case_id, sample in samples.items():
        live = standing(votes[case_id])
        sources = "+".join(sorted({vote.kind for vote in live}))
        rows.append([for_spreadsheet(sample.id), sources, len(live), "yes" if any(v.saw_model for v in live) else "no"])
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["id", "source", "readers", "suggestions_seen"], *sorted(rows)])
