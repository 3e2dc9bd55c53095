"""Synthetic patients to try the app on: some with a signed report, and some left to read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydicom.uid import generate_uid
from sqlalchemy import select

from engine.assembly.records import Pole
from engine.data.phantom.files import write_dicom
from engine.data.phantom.nodule import PhantomNodule
from engine.data.phantom.render import PhantomView, render
from engine.imaging.geometry import Plane
from engine.tirads import Findings, Location, Size
from stn_viewer.reading.finding import NODE_FEATURES, NODE_LEVEL, Finding, FindingView, Kind, Presence
from stn_viewer.reading.neck import Neck, Words
from stn_viewer.reading.read import Read
from stn_viewer.reading.store.reads import ReadingStore
from stn_viewer.reading.study import OpenStudy
from stn_viewer.reporting.draft import compose
from stn_viewer.reporting.settings import ReportSettings
from stn_viewer.reporting.signing import signed_report
from stn_viewer.reporting.wording.neck import NODES, NODES_SURVEYED, PATTERN, RETROSTERNAL, TRACHEA
from stn_viewer.studies.intake import Intake
from stn_viewer.workspace.tables.studies import StudyRow
from stn_viewer.workspace.users import Permission
from stn_viewer.workspace.workspace import Workspace

_RIGHT, _LEFT, _ISTHMUS = Location.RIGHT, Location.LEFT, Location.ISTHMUS
_SWEEP = (0.45, 0.65, 0.8, 0.92, 1.0)  # the nodule's section as the probe nears its middle
_SETTINGS = ReportSettings(letterhead="STN Viewer demo\nSynthetic images of no real patient")
_Millimetres = tuple[float, ...]


@dataclass(frozen=True)
class _Lesion:
    phantom: PhantomNodule
    pole: Pole | None = None
    node: Mapping[str, str] | None = None  # its descriptors, if it stands for a lymph node


@dataclass(frozen=True)
class _Study:
    patient: int
    day: str
    indication: str
    lesions: Sequence[_Lesion]
    boxed: bool = True  # otherwise left for the user to draw
    planes: Sequence[Plane] = tuple(Plane)  # each view takes a moment to simulate
    cine: bool = False
    signed: bool = True
    answers: Mapping[str, str] = field(default_factory=dict)
    typed: str = ""  # after the impression's first line
    lobes: Mapping[Location, _Millimetres | None] = field(default_factory=dict)  # None for one that was removed


def _lesion(words: str, location: Location, pole: Pole | None, millimetres: _Millimetres, seed: int) -> _Lesion:
    composition, echogenicity, margin, foci = words.split()
    width, depth, length = millimetres
    findings = Findings(
        composition, echogenicity, "taller_than_wide" if depth > width else "wider_than_tall", margin, foci
    )
    return _Lesion(PhantomNodule(findings, location, width, depth, length, seed), pole)


_NORMAL = {PATTERN: "normal", NODES: NODES_SURVEYED}
_LOBES = {_RIGHT: (16, 15, 46), _LEFT: (15, 14, 44), _ISTHMUS: (3,)}
_UNSEEN = _lesion("solid isoechoic ill_defined none", _RIGHT, None, (1.0, 0.6, 1.0), 6)  # leaves a plain gland
_NODE = replace(
    _lesion("mixed hypoechoic smooth punctate", _LEFT, None, (12.0, 9.4, 16.2), 7),
    node={NODE_LEVEL: "IV", NODE_FEATURES: "cystic_change+echogenic_foci"},
)
_GOITRE = (
    _lesion("solid isoechoic smooth none", _RIGHT, Pole.LOWER, (21.0, 16.2, 27.4), 11),
    _lesion("solid hypoechoic smooth macro", _RIGHT, Pole.UPPER, (14.1, 11.0, 17.2), 12),
    _lesion("spongiform isoechoic smooth none", _ISTHMUS, None, (11.0, 7.4, 12.0), 13),
    _lesion("solid hypoechoic ill_defined none", _LEFT, Pole.UPPER, (15.0, 12.3, 19.1), 14),
    _lesion("mixed isoechoic smooth comet_tail", _LEFT, Pole.LOWER, (19.5, 14.0, 23.0), 15),
    _lesion("solid hyperechoic smooth none", _LEFT, Pole.MID, (13.2, 10.1, 16.4), 16),
)
_BEFORE = _lesion("solid isoechoic smooth none", _LEFT, Pole.LOWER, (12.0, 9.0, 16.0), 21)
_GROWN = _lesion("solid hypoechoic smooth punctate", _LEFT, Pole.LOWER, (14.6, 11.5, 20.0), 21)
_TO_READ = (
    _lesion("solid hypoechoic smooth punctate", _RIGHT, Pole.MID, (15.2, 11.8, 18.4), 1),
    _lesion("mixed isoechoic smooth none", _LEFT, None, (18.0, 13.5, 24.2), 2),
    _lesion("spongiform isoechoic smooth none", _ISTHMUS, None, (13.0, 8.6, 14.5), 4),
)
_ITS_PRIOR = _lesion("solid hypoechoic smooth none", _RIGHT, Pole.MID, (11.0, 8.6, 13.1), 1)
_TALL = _lesion("solid very_hypoechoic lobulated_or_irregular macro", _LEFT, None, (10.4, 13.6, 14.0), 3)
_CYST = _lesion("cystic anechoic smooth comet_tail", _RIGHT, None, (14.0, 10.0, 17.0), 5)

# The worklist shows the last one first.
_STUDIES = (
    _Study(
        4,
        "20251201",
        "Sensation of a lump in the throat",
        [_UNSEEN],
        boxed=False,
        planes=[Plane.TRANSVERSE],
        answers=_NORMAL,
        lobes=_LOBES,
    ),
    _Study(
        5,
        "20251202",
        "Enlarging neck",
        _GOITRE,
        planes=[Plane.TRANSVERSE],
        answers={PATTERN: "goitre", NODES: NODES_SURVEYED, RETROSTERNAL: "right", TRACHEA: "left"},
        lobes={_RIGHT: (31, 29, 68), _LEFT: (27, 24, 61), _ISTHMUS: (9,)},
    ),
    _Study(
        6,
        "20251203",
        "Rising thyroglobulin after thyroidectomy",
        [_NODE],
        lobes=dict.fromkeys(Location),
        typed="Ultrasound-guided FNA, with thyroglobulin in the washout, is recommended.",
    ),
    _Study(7, "20240502", "Nodule found on carotid ultrasound", [_BEFORE], answers=_NORMAL, lobes=_LOBES),
    _Study(7, "20251204", "Follow-up of a left nodule", [_GROWN], answers=_NORMAL, lobes=_LOBES),
    _Study(3, "20260105", "Neck swelling", [_CYST], boxed=False, signed=False),
    _Study(2, "20260106", "Palpable left nodule", [_TALL], boxed=False, signed=False),
    _Study(1, "20250110", "Palpable right nodule", [_ITS_PRIOR], answers=_NORMAL),
    _Study(1, "20260107", "Follow-up of a right nodule", _TO_READ, cine=True, signed=False),
)


def fill_demo(workspace: Workspace) -> int:
    """Add the studies that are not there yet, and return the one to start with."""
    return [_add(workspace, study) for study in _STUDIES][-1]


def _uid(*parts: object) -> str:
    return str(generate_uid(entropy_srcs=[*map(str, parts), "demo"]))


def _add(workspace: Workspace, plan: _Study) -> int:
    store = ReadingStore(workspace)
    with workspace.transaction() as session:
        study_id = session.scalar(select(StudyRow.id).filter_by(uid=_uid("StudyInstanceUID", plan.day)))
    if study_id and (store.open(study_id).read_id or not (plan.boxed or plan.signed)):
        return study_id
    views = [[render(lesion.phantom, plane) for plane in plan.planes] for lesion in plan.lesions]
    study = store.open(_import(workspace, plan, views))
    if (plan.boxed or plan.signed) and workspace.user.may(Permission.SIGN):
        store.edit(study, "the demo's findings", _read(study, plan, views))
        if plan.signed:
            _sign(store, store.open(study.study_id), plan, workspace.user.name)
    return study.study_id


def _sign(store: ReadingStore, study: OpenStudy, plan: _Study, signer: str) -> None:
    if plan.typed:
        generated = compose(study, _SETTINGS).parts["impression"].generated
        words = {"impression": Words(generated.replace("\n", f" {plan.typed}\n", 1), generated)}
        store.edit(study, "typing in impression", replace(study.read, neck=replace(study.read.neck, words=words)))
    report = signed_report(study, compose(study, _SETTINGS), _SETTINGS, signer, "", ())
    store.sign(study, report.to_json(), report.signed_at, report.due)


def _import(workspace: Workspace, plan: _Study, views: Sequence[Sequence[PhantomView]]) -> int:
    header = {
        "PatientName": f"SYNTHETIC^Phantom {plan.patient}",
        "PatientID": f"PHANTOM-{plan.patient}",
        "PatientBirthDate": f"{1950 + 5 * plan.patient}0315",
        "PatientSex": "M" if plan.patient % 3 == 0 else "F",
        "StudyDate": plan.day,
        "AccessionNumber": f"DEMO{plan.day}",
        "ReferringPhysicianName": "SYNTHETIC^Referrer",
        "InstitutionName": "STN Viewer demo",
        "ReasonForTheRequestedProcedure": plan.indication,
        **{name: _uid(name, plan.day) for name in ("StudyInstanceUID", "SeriesInstanceUID")},
    }
    stills = [(lesion.phantom, view) for lesion, pair in zip(plan.lesions, views, strict=True) for view in pair]
    with workspace.archive.scratch() as scratch:
        for number, (phantom, view) in enumerate(stills, 1):
            path = Path(scratch, f"{phantom.location}-{phantom.seed}-{view.plane}.dcm")
            write_dicom(path, phantom, [view], **header, InstanceNumber=number)
        if plan.cine:
            first = plan.lesions[0].phantom
            sections = [replace(first, width_mm=first.width_mm * s, depth_mm=first.depth_mm * s) for s in _SWEEP]
            frames = [render(section, Plane.TRANSVERSE) for section in sections]
            loop = frames + frames[-2::-1]
            write_dicom(Path(scratch, "sweep.dcm"), first, loop, **header, InstanceNumber=len(stills) + 1)
        (study_id,) = Intake(workspace).studies([Path(scratch)]).study_ids
    return study_id


def _read(study: OpenStudy, plan: _Study, views: Sequence[Sequence[PhantomView]]) -> Read:
    findings, image_ids = [], iter(study.images)
    for number, (lesion, pair) in enumerate(zip(plan.lesions, views, strict=True) if plan.boxed else (), 1):
        phantom = lesion.phantom
        # One seed is one lesion, whichever visit shows it.
        finding = Finding(_uid("lesion", plan.patient, phantom.seed), number, Kind.NODE if lesion.node else Kind.NODULE)
        for view in pair:
            finding = finding.with_view(view.plane, FindingView(next(image_ids), 0, view.box))
        if plan.signed:
            features = {str(feature): value for feature, value in phantom.findings.known().items()}
            finding = replace(finding, descriptors=lesion.node or features, location=phantom.location, pole=lesion.pole)
            finding = _measured(finding, (phantom.width_mm, phantom.depth_mm, phantom.length_mm))
        findings.append(finding)
    for location, millimetres in plan.lobes.items():
        lobe = Finding(location.value, kind=Kind.LOBE, location=location)
        findings.append(_measured(lobe, millimetres) if millimetres else replace(lobe, presence=Presence.REMOVED))
    return Read(dict(enumerate(findings, 1)), neck=Neck(plan.answers))


def _measured(finding: Finding, millimetres: _Millimetres) -> Finding:
    return finding.with_typed_sizes([Size.from_mm(each) for each in millimetres])
