"""A data set as COCO, YOLO, masks or nnU-Net. Each frame becomes a numbered image that keeps its scale."""

import json
import tempfile
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from engine.data.formats.marks import Mark
from engine.data.formats.sidecar import write_sidecar
from engine.data.formats.yolo import yolo_line
from engine.data.groups import group_samples
from engine.data.layout import NODULE
from engine.data.sample import Dataset, Sample, View
from engine.errors import UserError, located
from engine.files import publish
from engine.imaging.formats.files import open_scan
from engine.imaging.formats.raster import write_png
from engine.imaging.formats.volume import write_nifti
from engine.imaging.masks import fill
from engine.imaging.scan import Scan
from engine.progress import progress

_VALIDATION_EVERY = 10  # patients, for YOLO, which needs a validation folder


class ExportFormat(StrEnum):
    COCO = "coco"
    YOLO = "yolo"
    MASKS = "masks"
    NNUNET = "nnunet"


@dataclass
class _Frame:
    """One exported image, with every nodule that is on it."""

    number: int
    nodules: list[tuple[Sample, View]] = field(default_factory=list)
    validates: bool = False

    @property
    def name(self) -> str:
        return f"{self.number:06}"

    @property
    def boxed(self) -> list[tuple[Sample, View]]:
        return [(sample, view) for sample, view in self.nodules if view.box]

    @property
    def is_labelled(self) -> bool:
        """An image that nobody has boxed gets no annotation, since an empty one says that it shows no nodule."""
        return any(view.box or view.no_nodule for _, view in self.nodules)


def export_dataset(dataset: Dataset, out: Path, kind: ExportFormat) -> list[str]:
    """Write a new folder, whole or not at all. Gives what the user should know about it."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out} is not empty; choose a new folder")
    samples, frames = _gather(dataset.samples)
    if not any(frame.is_labelled for frame in frames.values()):
        raise UserError("no nodule has a box or an outline, so there is nothing to export")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".partial") as scratch:
        writer = _Writer(Path(scratch, "export"), kind, list(frames.values()))
        paths = {
            (image, index): writer.add(frame, open_scan(image), index)
            for (image, index), frame in progress("Exporting", frames.items())
        }
        writer.finish()
        moved = [
            replace(
                sample,
                views=tuple(replace(view, image=paths[view.image, view.frame], frame=0) for view in sample.views),
            )
            for sample in samples
        ]
        write_sidecar(writer.root, replace(dataset, samples=moved), writer.annotations)
        publish(writer.root, out)
    return writer.notes()


def _gather(samples: Sequence[Sample]) -> tuple[list[Sample], dict[tuple[Path, int], _Frame]]:
    """The exported images have no DICOM header, so a patient known only from one gets a number."""
    frames: dict[tuple[Path, int], _Frame] = {}
    numbers: dict[Hashable, int] = {}
    gathered = []
    keys: list[list[Hashable]] = []
    for sample in progress("Checking images", samples):
        with located(sample.origin):
            scans = [open_scan(view.image) for view in sample.views]
            views = [
                replace(view, box=view.box and scan.fit(view.box))
                for view, scan in zip(sample.views, scans, strict=True)
            ]
        whose: list[Hashable] = [
            key
            for view, scan in zip(views, scans, strict=True)
            if (key := scan.identity.patient_id or scan.identity.study_uid or (scan.frames > 1 and view.image))
        ]
        patient = sample.patient or (f"unnamed-{numbers.setdefault(whose[0], len(numbers) + 1)}" if whose else "")
        gathered.append(sample := replace(sample, views=tuple(views), patient=patient))
        pixels = [hash(scan.decode(0).tobytes()) for scan in scans]
        keys.append([*whose, *pixels, *([("patient", patient.casefold())] if patient else [])])
        for view in views:
            frames.setdefault((view.image, view.frame), _Frame(len(frames) + 1)).nodules.append((sample, view))
    groups = group_samples(keys, []).tolist()
    held_out = set(list(dict.fromkeys(groups))[1::_VALIDATION_EVERY])
    for sample, group in zip(gathered, groups, strict=True):
        for view in sample.views:
            frames[view.image, view.frame].validates = group in held_out
    return gathered, frames


class _Writer:
    def __init__(self, root: Path, kind: ExportFormat, frames: list[_Frame]) -> None:
        self.root, self._kind, self._frames = root, kind, frames
        self.annotations: list[Path] = []
        self._views = [view for frame in frames for _, view in frame.boxed]
        self._all_outlined = all(view.outline for view in self._views)
        self._coco: dict[str, list[dict[str, Any]]] = {"images": [], "annotations": []}
        self._unscaled = 0

    def _path(self, *parts: str) -> Path:
        (path := self.root.joinpath(*parts)).parent.mkdir(parents=True, exist_ok=True)
        return path

    def _annotation(self, *parts: str) -> Path:
        self.annotations.append(self._path(*parts))
        return self.annotations[-1]

    def add(self, frame: _Frame, scan: Scan, index: int) -> Path:
        """Gives the image's new path."""
        pixels, mm_per_px = scan.decode(index), _mm_per_px(frame, scan)
        self._unscaled += mm_per_px is None
        if self._kind is ExportFormat.NNUNET:
            return self._add_nnunet(frame, scan, np.asarray(Image.fromarray(pixels).convert("L")), mm_per_px)
        part = [("val" if frame.validates else "train")] if self._kind is ExportFormat.YOLO else []
        path = self._path(*(["images", *part] if frame.is_labelled else ["unlabelled"]), f"{frame.name}.png")
        is_grey = (pixels[..., :2] == pixels[..., 1:]).all()
        write_png(
            path, Image.fromarray(pixels[..., 0] if is_grey else pixels), synthetic=scan.synthetic, scale=scan.scale
        )
        if not frame.is_labelled:
            return path
        if self._kind is ExportFormat.MASKS:
            Image.fromarray(255 * _mask(frame, scan)).save(self._annotation("masks", path.name))
        elif self._kind is ExportFormat.YOLO:
            lines = (yolo_line(view, scan.cols, scan.rows, outlined=self._all_outlined) for _, view in frame.boxed)
            self._annotation("labels", *part, f"{frame.name}.txt").write_text("".join(f"{line}\n" for line in lines))
        else:
            self._add_coco(frame, scan, path, mm_per_px)
        return path

    def _add_nnunet(
        self, frame: _Frame, scan: Scan, grey: NDArray[np.uint8], mm_per_px: tuple[float, float] | None
    ) -> Path:
        path = self._path("imagesTr" if frame.is_labelled else "imagesTs", f"thyroid_{frame.name}_0000.nii.gz")
        spacing = mm_per_px or (1, scan.pixel_aspect)
        write_nifti(path, grey, spacing, scan.scale, synthetic=scan.synthetic)
        if frame.is_labelled:
            label = self._annotation("labelsTr", f"thyroid_{frame.name}.nii.gz")
            write_nifti(label, _mask(frame, scan), spacing, scan.scale, synthetic=scan.synthetic)
        return path

    def _add_coco(self, frame: _Frame, scan: Scan, path: Path, mm_per_px: tuple[float, float] | None) -> None:
        image = {"id": frame.number, "file_name": path.name, "width": scan.cols, "height": scan.rows}
        self._coco["images"].append(image | {"mm_per_px": mm_per_px})
        for sample, view in frame.boxed:
            box = view.box
            assert box
            labels = {"patient": sample.patient, **sample.labels, "size_mm": sample.size, "outcome": sample.outcome}
            area = fill(view.outline, scan.rows, scan.cols).sum() if view.outline else box.width * box.height
            self._coco["annotations"].append(
                {
                    "id": len(self._coco["annotations"]) + 1,
                    "image_id": frame.number,
                    "category_id": 1,
                    "bbox": [box.x0, box.y0, box.width, box.height],
                    "area": int(area),
                    "iscrowd": 0,
                    "segmentation": [[number for point in view.outline for number in point]] if view.outline else [],
                    "attributes": {name: str(value) for name, value in labels.items() if value},
                }
            )

    def finish(self) -> None:
        if self._kind is ExportFormat.COCO:
            whole = {"info": {}, "licenses": [], "categories": [{"id": 1, "name": NODULE}], **self._coco}
            self._annotation("annotations", "instances_default.json").write_text(json.dumps(whole))
        elif self._kind is ExportFormat.YOLO:
            self._path("data.yaml").write_text(f"train: images/train\nval: images/val\nnames:\n  0: {NODULE}\n")
        elif self._kind is ExportFormat.NNUNET:
            about = {"channel_names": {"0": "US"}, "labels": {"background": 0, NODULE: 1}, "file_ending": ".nii.gz"}
            self._path("dataset.json").write_text(json.dumps(about | {"numTraining": len(self.annotations)}, indent=1))

    def notes(self) -> list[str]:
        boxes_only = sum(not view.outline for view in self._views)
        notes = []
        if boxes_only and self._kind in (ExportFormat.MASKS, ExportFormat.NNUNET):
            notes.append(
                f"{boxes_only} of {len(self._views)} views have no outline, so their mask is the ellipse in their box"
            )
        if 0 < boxes_only < len(self._views) and self._kind is ExportFormat.YOLO:
            notes.append(
                f"{boxes_only} views have no outline, and YOLO cannot mix the two, so all are written as boxes"
            )
        if unlabelled := sum(not frame.is_labelled for frame in self._frames):
            notes.append(f"{unlabelled} images have no box, and are kept apart with no annotation")
        if self._unscaled and self._kind is ExportFormat.NNUNET:
            notes.append(f"{self._unscaled} images have no scale, so their spacing is 1")
        return notes


def _mm_per_px(frame: _Frame, scan: Scan) -> tuple[float, float] | None:
    """Of the region that holds the frame's nodules. None unless they all have one scale."""
    boxes = [view.box for _, view in frame.boxed if view.box]
    if not all(map(scan.scale.measure, boxes)):
        return None
    holders = [region for box in boxes for region in scan.scale.regions if region.box.holds(box)]
    first = next(iter(holders), scan.scale.main)
    return first.mm_per_px if first and all(first.same_scale(other) for other in holders) else None


def _mask(frame: _Frame, scan: Scan) -> NDArray[np.uint8]:
    mask = np.zeros((scan.rows, scan.cols), np.uint8)
    for _, view in frame.boxed:
        box = view.box
        assert box
        mask |= fill(view.outline or Mark.of_ellipse(*box.centre, box.width / 2, box.height / 2).outline, *mask.shape)
    return mask
