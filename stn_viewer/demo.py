"""Synthetic patients to try the app on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydicom.uid import generate_uid

from engine.data.phantom.files import write_dicom
from engine.data.phantom.nodule import PhantomNodule
from engine.data.phantom.render import render
from engine.imaging.geometry import Plane
from engine.tirads import Findings, Location
from stn_viewer.reading.assessment import assess
from stn_viewer.reading.read import Pole, Read, ReadView
from stn_viewer.workspace.workspace import Workspace

_WIDER, _TALLER = "wider_than_tall", "taller_than_wide"
_GROWING = PhantomNodule(
    Findings("solid", "hypoechoic", _WIDER, "smooth", "punctate"), Location.RIGHT, 15.2, 11.8, 18.4, 1
)
_MIXED = PhantomNodule(Findings("mixed", "isoechoic", _WIDER, "smooth", "none"), Location.LEFT, 18.0, 13.5, 24.2, 2)
_SPONGY = PhantomNodule(
    Findings("spongiform", "isoechoic", _WIDER, "smooth", "none"), Location.ISTHMUS, 13.0, 8.6, 14.5, 4
)
_TALL = PhantomNodule(
    Findings("solid", "very_hypoechoic", _TALLER, "lobulated_or_irregular", "macro"), Location.LEFT, 10.4, 13.6, 14.0, 3
)
_CYST = PhantomNodule(
    Findings("cystic", "anechoic", _WIDER, "smooth", "comet_tail"), Location.RIGHT, 14.0, 10.0, 17.0, 5
)
_EARLIER = replace(
    _GROWING, findings=replace(_GROWING.findings, foci="none"), width_mm=11.0, depth_mm=8.6, length_mm=13.1
)
_SWEEP = (0.45, 0.65, 0.8, 0.92, 1.0)  # the nodule's section as the probe nears its middle


@dataclass(frozen=True)
class _Study:
    patient: int
    day: str
    nodules: Sequence[PhantomNodule]
    boxed: bool = False  # otherwise left for the user to draw
    cine: bool = False
    signed: bool = False


# The worklist shows the last one first.
_STUDIES = (
    _Study(3, "20260105", [_CYST]),
    _Study(2, "20260106", [_TALL]),
    _Study(1, "20250110", [_EARLIER], boxed=True, signed=True),
    _Study(1, "20260107", [_GROWING, _MIXED, _SPONGY], boxed=True, cine=True),
)


def fill_demo(workspace: Workspace) -> int:
    """Add the studies that are not there yet, and return the one to start with. Only the signed prior has answers."""
    return [_add(workspace, study) for study in _STUDIES][-1]


def _add(workspace: Workspace, plan: _Study) -> int:
    header = {
        "PatientName": f"SYNTHETIC^Phantom {plan.patient}",
        "PatientID": f"PHANTOM-{plan.patient}",
        "StudyDate": plan.day,
        **{
            name: generate_uid(entropy_srcs=[name, plan.day, "demo"])
            for name in ("StudyInstanceUID", "SeriesInstanceUID")
        },
    }
    stills = [(nodule, render(nodule, plane)) for nodule in plan.nodules for plane in Plane]
    with workspace.archive.scratch() as scratch:
        for number, (nodule, view) in enumerate(stills, 1):
            write_dicom(
                Path(scratch, f"{nodule.location}-{view.plane}.dcm"), nodule, [view], **header, InstanceNumber=number
            )
        if plan.cine:
            first = plan.nodules[0]
            sections = [
                replace(first, width_mm=first.width_mm * share, depth_mm=first.depth_mm * share) for share in _SWEEP
            ]
            frames = [render(section, Plane.TRANSVERSE) for section in sections]
            write_dicom(
                Path(scratch, "sweep.dcm"), first, frames + frames[-2::-1], **header, InstanceNumber=len(stills) + 1
            )
        (study_id,) = workspace.intake.studies([Path(scratch)]).study_ids

    study = workspace.open(study_id)
    if plan.boxed and not any(nodule.revision for nodule in study.nodules):
        for _ in plan.nodules[len(study.nodules) :]:
            workspace.add_nodule(study_id, Read())
        study = workspace.open(study_id)
        views = [ReadView(image_id, 0, view.box) for image_id, (_, view) in zip(study.images, stills, strict=False)]
        study.pictures.update({view.image_id: study.images[view.image_id].open() for view in views})
        for opened, nodule, pair in zip(
            study.nodules, plan.nodules, zip(views[::2], views[1::2], strict=True), strict=False
        ):
            read = Read(*pair)
            if plan.signed:
                read = replace(read, findings=nodule.findings, location=nodule.location, pole=Pole.MID)
                read = read.with_sizes(*assess(read, study.pictures).estimates)
            opened.edit("boxes", read)
        if plan.signed:
            workspace.reports.sign(study)
    return study_id
