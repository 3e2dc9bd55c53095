"""The labelling set as a table that `engine.train` reads, or in another tool's format. Frozen patients go apart."""

import hashlib
import json
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image

from engine.cli import check_unused
from engine.data.formats.export import ExportFormat, export_dataset
from engine.data.groups import fingerprint, lookalikes
from engine.data.sample import Dataset, Sample, View
from engine.data.sources import ABOUT_FILE, TABLE_NAME
from engine.data.survey import pixel_digest
from engine.data.table import write_table
from engine.errors import Problems, UserError
from engine.files import publish
from engine.imaging.crop import Frame
from engine.imaging.formats.raster import write_png
from engine.imaging.geometry import Box
from engine.imaging.scale import Region, Scale
from engine.imaging.suitability import Unsuitable, check_suitable
from engine.progress import progress
from engine.threads import worked_ahead
from engine.tirads import score
from stn_viewer.labelling import export_tables
from stn_viewer.labelling.case import Case, CaseView
from stn_viewer.labelling.deidentify import Withheld, in_square_pixels
from stn_viewer.labelling.labels import Stage
from stn_viewer.labelling.own_columns import LABELLED_BY, MODEL, coded, is_plain
from stn_viewer.labelling.store.biopsies import biopsied_cases, with_biopsies
from stn_viewer.labelling.store.cleaning import Cleaner
from stn_viewer.labelling.store.intake import stretched
from stn_viewer.labelling.store.label_set import LabelSet, Pseudonyms
from stn_viewer.labelling.store.signed import catch_up
from stn_viewer.labelling.test_set import by_patient, is_frozen
from stn_viewer.labelling.visibility import require_leader
from stn_viewer.workspace.folders import scratch_in
from stn_viewer.workspace.users import Permission
from stn_viewer.workspace.workspace import Workspace

TEST_FOLDER = "frozen-test-set"
_NO_LABEL = {Stage.UNUSABLE: "unusable", Stage.UNLABELLED: "unlabelled"}


@dataclass(frozen=True)
class _CleanImage:
    path: Path
    stretch: tuple[float, float]  # to square pixels
    digest: str


@dataclass
class _Staged:
    samples: dict[int, Sample] = field(default_factory=dict)  # by case
    digests: dict[int, list[str]] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)


def reasons_left_out(cases: Sequence[Case]) -> dict[int, str]:
    """By case, as far as can be told without its pixels."""
    # An image that is withheld must not leave with another nodule that it shows.
    withheld = {view.image.path for case in cases if case.withheld for view in case.views}
    boxed = {view.source for case in cases if _may_be_a_nodule(case) for view in case.views}
    reasons = {}
    for case in cases:
        if any(view.image.path in withheld for view in case.views):
            reasons[case.case_id] = "withheld"
        elif case.label is None:
            reasons[case.case_id] = _NO_LABEL.get(case.stage, "flagged, or its readers differ")
        elif score(case.label.findings).conflict:
            reasons[case.case_id] = "rule conflict"
        elif case.label.no_nodule and any(view.source in boxed for view in case.views):
            reasons[case.case_id] = "not a nodule, on an image that has one"
    return reasons


def _may_be_a_nodule(case: Case) -> bool:
    return not case.label.no_nodule if case.label else case.stage is not Stage.UNUSABLE


def export_labels(
    workspace: Workspace,
    out: Path,
    *,
    identified: bool = False,
    kind: ExportFormat | None = None,
    kept_columns: Collection[str] = (),
) -> dict[str, Any]:
    """`out` appears whole, or not at all. Gives what its `export.json` says.

    `kept_columns` are those of the user's own that leave as they are, whatever they hold.
    """
    require_leader(workspace.user, "export labels")
    if identified or kept_columns:
        workspace.user.require(Permission.ADMINISTER)
    check_unused(out)
    label_set, cases = LabelSet(workspace), _current_cases(workspace)
    if unknown := set(kept_columns) - {heading for case in cases for heading in case.extra}:
        raise UserError(f"no import had a column named {min(unknown)!r}")
    name = label_set.pseudonyms()
    out.parent.mkdir(parents=True, exist_ok=True)
    with scratch_in(out.parent) as scratch:
        staged = _stage(cases, None if identified else partial(_clean, Cleaner(workspace), name, scratch))
        exported = [case for case in cases if case.case_id in staged.samples]
        ids = _real_ids(cases) if identified else {case.case_id: name("n", case.key) for case in cases}
        patients = {case.case_id: patient[0] for patient in by_patient(cases) for case in patient}
        parts: dict[bool, list[Sample]] = {False: [], True: []}
        for case in exported:
            first, sample = patients[case.case_id], staged.samples[case.case_id]
            extra = dict(case.extra) if identified else coded(case.extra, partial(name, "v"), kept_columns)
            patient = (identified and first.patient) or name("p", first.key)
            parts[case.frozen].append(
                replace(sample, id=ids[case.case_id], patient=patient, extra={**extra, **sample.extra})
            )
        unchecked = {
            h for case in exported for h, text in case.extra.items() if h in kept_columns and not is_plain(h, text)
        }

        notes = _write_parts(folder := scratch / "export", _dataset(parts[False], exported), parts[True], kind)
        votes = label_set.votes()
        export_tables.write_provenance(
            folder / export_tables.PROVENANCE_FILE, {ids[case.case_id]: case for case in exported}, votes
        )
        named = {ids[case.case_id]: case for case in cases if not case.withheld}
        export_tables.write_votes(
            folder / export_tables.VOTES_FILE, named, votes, str if identified else partial(name, "r")
        )
        digest = _digest_of(parts, scratch)
        about: dict[str, Any] = {
            "format": 1,
            "version": label_set.version_of(digest),
            "sha256": digest,
            "de_identified": not (identified or unchecked),
            "unchecked_columns": sorted(unchecked),
            "nodules": len(parts[False]),
            "frozen_nodules": len(parts[True]),
            "model_labelled": sum(case.model_labelled for case in exported),
            "left_out": dict(staged.left_out),
            "notes": notes,
            **_credit_and_terms(exported),
        }
        _write_about(folder, about)
        label_set.add_digests(staged.digests)
        facts = {key: about[key] for key in ("version", "de_identified", "nodules", "frozen_nodules")}
        workspace.log("exported labels", to=str(out.absolute()), format=kind or "table", **facts)
        publish(folder, out)
    return about


def write_training_table(workspace: Workspace, folder: Path) -> None:
    """For training inside the workspace: it points at the archive's own images, so nothing is copied or cleaned.

    The ids are pseudonyms all the same, since the model folder keeps them.
    """
    cases, name = _current_cases(workspace), LabelSet(workspace).pseudonyms()
    samples = _stage(cases, None).samples
    patients = {case.case_id: name("p", patient[0].key) for patient in by_patient(cases) for case in patient}
    used = [case for case in cases if case.case_id in samples and case.views and not case.frozen]
    rows = [replace(samples[case.case_id], id=name("n", case.key), patient=patients[case.case_id]) for case in used]
    folder.mkdir()
    write_table(folder / TABLE_NAME, sorted(rows, key=lambda sample: sample.id))
    _write_about(folder, _credit_and_terms(used))


def _current_cases(workspace: Workspace) -> list[Case]:
    """With every signed report taken in, and every near copy of a frozen image frozen."""
    catch_up(workspace, problems := Problems())
    if problems.found:
        raise UserError(problems.found[0])
    label_set = LabelSet(workspace)
    if not (cases := label_set.cases()):
        raise UserError("there are no labels to export; import a table, or sign a study")
    if is_frozen(cases):
        labelled = [
            (place, view) for place, case in enumerate(cases) if case.frozen or case.label for view in case.views
        ]
        prints = [fingerprint(_frame(view)) for _, view in progress("Looking for copies of frozen images", labelled)]
        patients = by_patient(cases, lookalikes(prints, [place for place, _ in labelled]))
        label_set.freeze(case for patient in patients if is_frozen(patient) for case in patient)
        cases = label_set.cases()
    return with_biopsies(cases, biopsied_cases(workspace))


def _frame(view: CaseView) -> Frame:
    return Frame(view.image.open().scan, view.frame)


def _stage(cases: Sequence[Case], clean: Callable[[CaseView], _CleanImage | Withheld] | None) -> _Staged:
    """Each case that may leave, on cleaned images unless `clean` is None."""
    reasons, staged = reasons_left_out(cases), _Staged()
    staged.left_out.update(reasons.values())
    cases = [case for case in cases if case.case_id not in reasons]
    views = {view.source: view for case in cases for view in case.views}

    def prepare(view: CaseView) -> _CleanImage | Withheld | None:
        if view.image.open().scan.modality not in ("", "US") and (reason := _why_not_ultrasound(_frame(view))):
            return Withheld(reason)
        return clean(view) if clean else None

    working = zip(progress("Exporting", views), worked_ahead(prepare, views.values()), strict=True)
    images = {source: future.result() for source, future in working}
    for case in cases:
        own = [images[view.source] for view in case.views]
        if withheld := [each for each in own if isinstance(each, Withheld)]:
            staged.left_out[withheld[0].reason] += 1
            continue
        assert case.label
        sample = replace(case.sample(case.label), extra={LABELLED_BY: MODEL} if case.model_labelled else {})
        if cleaned := [each for each in own if isinstance(each, _CleanImage)]:
            sample = replace(sample, views=tuple(map(_on_clean_image, sample.views, cleaned)))
            if fresh := [each.digest for each in cleaned if each.digest not in case.digests]:
                staged.digests[case.case_id] = fresh
        staged.samples[case.case_id] = sample
    return staged


def _why_not_ultrasound(frame: Frame) -> str:
    """Training refuses another modality by its header, which a PNG will not have."""
    try:
        check_suitable(frame, frame.area_box)
    except Unsuitable:
        return "not grey-scale ultrasound"
    return ""


def _clean(cleaner: Cleaner, name: Pseudonyms, scratch: Path, view: CaseView) -> _CleanImage | Withheld:
    frame = _frame(view)
    if isinstance(cleaned := cleaner.cleaned(view, frame), Withheld):
        return cleaned
    pixels, scan = in_square_pixels(frame, cleaned), frame.scan
    across, down = pixels.shape[1] / scan.cols, pixels.shape[0] / scan.rows
    regions = tuple(
        Region(Box.around((x * across, y * down) for x, y in (box[:2], box[2:])), (mm_x / across, mm_y / down))
        for box, (mm_x, mm_y) in ((region.box, region.mm_per_px) for region in scan.scale.regions)
    )
    image = Image.fromarray(pixels[..., 0] if (pixels == pixels[..., :1]).all() else pixels)
    path = scratch / f"{export_tables.image_pseudonym(name, view)}.png"
    write_png(path, image, synthetic=scan.synthetic, scale=Scale(regions), compress_level=3)
    return _CleanImage(path, (across, down), pixel_digest(pixels))


def _on_clean_image(view: View, image: _CleanImage) -> View:
    return replace(stretched(view, *image.stretch), image=image.path, frame=0)


def _real_ids(cases: Sequence[Case]) -> dict[int, str]:
    uses = Counter(case.name for case in cases)
    return {case.case_id: case.name if uses[case.name] == 1 else f"{case.name} ({case.case_id})" for case in cases}


def _credit_and_terms(cases: Sequence[Case]) -> dict[str, str]:
    credits = sorted({case.credit for case in cases})
    if count := sum(case.model_labelled for case in cases):
        credits.append(f"Of {len(cases):,} nodules, {count:,} are model-labelled.")
    return {"credit": " ".join(credits).strip(), "terms": " ".join(sorted({case.terms for case in cases})).strip()}


def _dataset(samples: list[Sample], cases: Sequence[Case]) -> Dataset:
    about = _credit_and_terms(cases)
    return Dataset(samples, "labels", about["credit"], about["terms"])


def _write_about(folder: Path, about: dict[str, Any]) -> None:
    (folder / ABOUT_FILE).write_text(json.dumps(about, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def _write_parts(folder: Path, training: Dataset, testing: list[Sample], kind: ExportFormat | None) -> list[str]:
    """In the order of their ids, which says nothing of when they were scanned. Gives notes for the user."""
    training = replace(training, samples=sorted(training.samples, key=lambda sample: sample.id))
    testing = sorted(testing, key=lambda sample: sample.id)
    if kind is None:
        _write_table(folder, training.samples)
        if testing:
            _write_table(folder / TEST_FOLDER, testing)
        folder.chmod(0o700)
        return []
    notes = export_dataset(training, folder, kind)
    if any(view.box or view.no_nodule for sample in testing for view in sample.views):
        # Zipped, or a tool that searches the folder for images would train on it.
        export_dataset(replace(training, samples=testing), apart := folder.with_name(TEST_FOLDER), kind)
        shutil.make_archive(str(folder / TEST_FOLDER), "zip", apart)
    folder.chmod(0o700)
    return notes


def _write_table(folder: Path, samples: Sequence[Sample]) -> None:
    (images := folder / "images").mkdir(parents=True)
    for image in {view.image for sample in samples for view in sample.views}:
        shutil.copyfile(image, images / image.name)
    write_table(folder / TABLE_NAME, (_moved(sample, images) for sample in samples))


def _moved(sample: Sample, images: Path) -> Sample:
    return replace(sample, views=tuple(replace(view, image=images / view.image.name) for view in sample.views))


def _digest_of(parts: dict[bool, list[Sample]], scratch: Path) -> str:
    """Of the tables, so that the same labels have one version in every format."""
    digest, table = hashlib.sha256(), scratch / TABLE_NAME
    for samples in (parts[True], parts[False]) if parts[True] else (parts[False],):
        write_table(table, (_moved(each, scratch / "images") for each in sorted(samples, key=lambda each: each.id)))
        digest.update(table.read_bytes())
    return digest.hexdigest()
