"""Phantom pairs on disk, as calibrated DICOM or as PNG, with their label table and outlines."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.tag import Tag

from engine.data.phantom.nodule import PhantomNodule
from engine.data.phantom.render import REGION, PhantomView, render
from engine.data.sample import Sample, View
from engine.data.sources import TABLE_NAME
from engine.data.table import write_table
from engine.imaging.formats.raster import write_png
from engine.imaging.geometry import Plane
from engine.imaging.scan import SYNTHETIC_MARK
from engine.threads import worked_ahead
from engine.tirads import score

Format = Literal["dcm", "png"]

_REQUIRED_BUT_UNKNOWN = (
    "PatientBirthDate",
    "PatientSex",
    "PatientOrientation",
    "AccessionNumber",
    "ReferringPhysicianName",
)


def write_phantoms(folder: Path, nodules: Iterable[PhantomNodule], file_format: Format = "dcm") -> list[Sample]:
    folder.mkdir(parents=True, exist_ok=True)
    samples, outlines = [], {}
    for rendering in worked_ahead(lambda nodule: (nodule, [render(nodule, plane) for plane in Plane]), nodules):
        nodule, rendered = rendering.result()
        name = f"phantom-{nodule.seed}"
        views = []
        for view in rendered:
            path = folder / f"{name}-{view.plane}.{file_format}"
            if file_format == "png":
                write_png(path, Image.fromarray(view.grey), synthetic=True)
            else:
                write_dicom(path, nodule, [view])
            views.append(View(path, view.box, view.plane))
            outlines[path.name] = view.outline.round(1).tolist()
        level = score(nodule.findings).level
        samples.append(Sample(name, tuple(views), name, name, nodule.findings, nodule.location, level, nodule.size))
    write_table(folder / TABLE_NAME, samples)
    (folder / "outlines.json").write_text(json.dumps(outlines), encoding="utf-8")
    return samples


def write_dicom(path: Path, nodule: PhantomNodule, frames: Sequence[PhantomView], **header: object) -> None:
    """A still, or a cine loop. `header` replaces elements by keyword."""
    view, is_cine = frames[0], len(frames) > 1

    def stable_uid(*parts: str) -> uid.UID:
        return uid.generate_uid(entropy_srcs=[repr(nodule), *parts])

    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    image.set_pixel_data(
        np.stack([each.grey for each in frames]) if is_cine else view.grey,
        "MONOCHROME2",
        8,
        generate_instance_uid=False,
    )
    elements = {
        "SOPClassUID": uid.UltrasoundMultiFrameImageStorage if is_cine else uid.UltrasoundImageStorage,
        "SOPInstanceUID": stable_uid(view.plane, str(len(frames))),
        "StudyInstanceUID": stable_uid("study"),
        "SeriesInstanceUID": stable_uid("series"),
        "Modality": "US",
        "ImageType": ["DERIVED", "SECONDARY"],
        "Manufacturer": SYNTHETIC_MARK,
        "PatientName": f"SYNTHETIC^Phantom {nodule.seed}",
        "PatientID": f"PHANTOM-{nodule.seed}",
        "StudyDate": "20260101",
        "StudyTime": "090000",
        "StudyID": "1",
        "StudyDescription": "Synthetic thyroid phantom",
        "BodyPartExamined": "THYROID",
        "ImageComments": f"Synthetic, {view.plane}",
        "SeriesNumber": 1,
        "InstanceNumber": list(Plane).index(view.plane) + 1,
        "SequenceOfUltrasoundRegions": [_region()],
    }
    if is_cine:
        elements |= {"FrameTime": 60, "FrameIncrementPointer": Tag("FrameTime")}
    for keyword, value in (elements | dict.fromkeys(_REQUIRED_BUT_UNKNOWN, "") | header).items():
        setattr(image, keyword, value)
    image.save_as(path, enforce_file_format=True)


def _region() -> Dataset:
    region = Dataset()
    region.RegionSpatialFormat = region.RegionDataType = 1
    region.RegionFlags = 0
    region.RegionLocationMinX0, region.RegionLocationMinY0 = REGION.box.x0, REGION.box.y0
    region.RegionLocationMaxX1, region.RegionLocationMaxY1 = REGION.box.x1 - 1, REGION.box.y1 - 1
    region.PhysicalUnitsXDirection = region.PhysicalUnitsYDirection = 3
    region.PhysicalDeltaX, region.PhysicalDeltaY = (mm / 10 for mm in REGION.mm_per_px)
    return region
