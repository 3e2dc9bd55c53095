"""The outcomes of signed nodules, from the biopsies that were typed in reads."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

from pydantic import TypeAdapter
from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.data.outcome import Outcome, outcome_of_bethesda
from engine.tirads import Advice
from engine.tirads.cytology import Bethesda, Biopsy, in_order
from stn_viewer.labelling.case import Case
from stn_viewer.reading.finding import Finding
from stn_viewer.reading.store import rows
from stn_viewer.reporting.report import SignedReport
from stn_viewer.workspace.tables.labelling import CaseRow
from stn_viewer.workspace.tables.reading import BiopsyRow, ReadRow
from stn_viewer.workspace.tables.studies import StudyRow
from stn_viewer.workspace.workspace import Workspace

_REPORT = TypeAdapter(SignedReport)


@dataclass(frozen=True)
class Biopsied:
    """A lesion with a diagnosis, at the one signed scan that counts for it."""

    outcome: Outcome
    finding: Finding  # as signed
    category: str  # as the report gave it
    rank: int
    advice: Advice | None
    read_afterwards: bool  # it has no scan from before its biopsy, so its reader may have known the result


@dataclass(frozen=True)
class _Scan:
    case_id: int
    read_id: int
    day: date
    finding: Finding
    document: str


def diagnosis(biopsies: Sequence[Biopsy]) -> Biopsy | None:
    """The one that decides: any malignant result, or else a benign one that nothing abnormal has followed."""
    results = [each for each in in_order(biopsies) if each.result not in (None, Bethesda.I)]
    if malignant := [each for each in results if each.result is Bethesda.VI]:
        return malignant[0]
    return results[-1] if results and results[-1].result is Bethesda.II else None


def biopsied_cases(workspace: Workspace) -> dict[int, Biopsied]:
    """By case. A lesion counts once, however many visits it has: at its last scan before the deciding biopsy."""
    patients = select(StudyRow.patient_id).join(ReadRow).join(BiopsyRow)
    reads = select(ReadRow, StudyRow.study_date).join(StudyRow).where(StudyRow.patient_id.in_(patients))
    scans, entered = defaultdict[str, list[_Scan]](list), defaultdict[str, dict[Biopsy, int]](dict)
    with workspace.transaction() as session:
        for read, day in session.execute(reads.order_by(ReadRow.id)).all():
            findings = rows.READ.validate_python(read.value).findings
            for key, recorded in rows.load_biopsies(session, read.id).items():
                if key in findings:
                    entered[findings[key].lesion] |= {each.biopsy: read.id for each in recorded}
            for scan in _signed_scans(session, read.id, day or date.min):
                scans[scan.finding.lesion].append(scan)
    found = {}
    for lesion, biopsies in entered.items():
        if (deciding := diagnosis(list(biopsies))) and (own := sorted(scans[lesion], key=lambda scan: scan.day)):
            if deciding.day:
                before = [scan for scan in own if scan.day <= deciding.day]
                scan = before[-1] if before else own[0]
            else:
                before, scan = [], next((each for each in own if each.read_id == biopsies[deciding]), own[-1])
            found[scan.case_id] = _biopsied(scan, deciding, read_afterwards=not before)
    return found


def with_biopsies(cases: Sequence[Case], biopsied: dict[int, Biopsied]) -> list[Case]:
    return [
        replace(case, outcome=biopsied[case.case_id].outcome) if case.case_id in biopsied else case for case in cases
    ]


def _signed_scans(session: Session, read_id: int, day: date) -> list[_Scan]:
    if not (versions := rows.load_versions(session, read_id)):
        return []
    signed, document = versions[-1].signature.read.findings, versions[-1].document
    own = session.execute(select(CaseRow.id, CaseRow.finding).filter_by(read_id=read_id))
    return [_Scan(case_id, read_id, day, signed[key], document) for case_id, key in own if key and key in signed]


def _biopsied(scan: _Scan, biopsy: Biopsy, *, read_afterwards: bool) -> Biopsied:
    outcome = biopsy.result and outcome_of_bethesda(biopsy.result.number)
    assert outcome
    lesions = _REPORT.validate_json(scan.document).lesions
    if reported := next((each for each in lesions if each.tracking_uid == scan.finding.lesion), None):
        return Biopsied(outcome, scan.finding, reported.category_label, reported.rank, reported.advice, read_afterwards)
    return Biopsied(outcome, scan.finding, "", 0, None, read_afterwards)
