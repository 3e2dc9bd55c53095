"""A version of a report as a FHIR R4 DiagnosticReport, with its patient and lesions contained in it."""

import base64
import json
import re
from html import escape
from typing import Any

from engine.files import fingerprint_of
from stn_viewer.reporting.report import TITLE, ReportedLesion, SignedReport

_GENDERS = {"F": "female", "M": "male", "O": "other"}
_NOT_TEXT = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")  # neither XML nor a FHIR string may hold these
_PATIENT = {"reference": "#patient"}


def diagnostic_report(report: SignedReport, pdf: bytes | None = None) -> str:
    """As JSON. Every version has one id, so an amendment replaces what it corrects."""
    who, status = report.identity, "amended" if report.version > 1 else "final"
    lesions = [_observation(lesion, status) for lesion in report.lesions]
    accession = {"type": _concept("http://terminology.hl7.org/CodeSystem/v2-0203", "ACSN", "Accession ID")}
    forms = {"text/plain; charset=utf-8": report.text.encode(), "application/pdf": pdf}
    resource = {
        "resourceType": "DiagnosticReport",
        "id": fingerprint_of(report.uid_seed),
        "text": {
            "status": "generated",
            "div": f'<div xmlns="http://www.w3.org/1999/xhtml"><pre>{escape(report.text)}</pre></div>',
        },
        "contained": [_patient(report), *lesions],
        "basedOn": [report.details.accession and {"identifier": accession | {"value": report.details.accession}}],
        "status": status,
        "category": [_concept("http://terminology.hl7.org/CodeSystem/v2-0074", "RUS", "Radiology Ultrasound")],
        "code": {"coding": [{"system": "http://loinc.org", "code": "25010-0"}], "text": TITLE},
        "subject": _PATIENT,
        "effectiveDateTime": who.study_date and who.study_date.isoformat(),
        "issued": report.signed_at.isoformat(timespec="seconds"),
        "performer": [{"display": report.details.institution}],
        "resultsInterpreter": [{"display": report.signer}],
        "result": [{"reference": f"#{each['id']}"} for each in lesions],
        "imagingStudy": [who.study_uid and {"identifier": _uid(who.study_uid)}],
        "conclusion": report.impression,
        "presentedForm": [
            {"contentType": kind, "data": base64.b64encode(data).decode()} for kind, data in forms.items() if data
        ],
    }
    return json.dumps(_without_blanks(resource), ensure_ascii=False, indent=2) + "\n"


def _patient(report: SignedReport) -> dict[str, Any]:
    who = report.identity
    family, *given = next(filter(None, who.name.split("=")), "").split("^")
    return {
        "resourceType": "Patient",
        "id": "patient",
        "identifier": [{"value": who.patient_id, "assigner": {"display": who.issuer}}],
        "name": [{"family": family, "given": given[:2], "prefix": given[2:3], "suffix": given[3:4]}],
        "gender": _GENDERS.get(report.details.sex),
        "birthDate": who.birth_date and who.birth_date.isoformat(),
    }


def _observation(lesion: ReportedLesion, status: str) -> dict[str, Any]:
    millimetres = {"unit": "mm", "system": "http://unitsofmeasure.org", "code": "mm"}
    return {
        "resourceType": "Observation",
        "id": f"{lesion.kind}-{lesion.number}",
        "identifier": [lesion.tracking_uid and _uid(lesion.tracking_uid)],
        "status": status,
        "code": {"text": lesion.title},
        "subject": _PATIENT,
        "valueCodeableConcept": {"text": lesion.category_label},
        "note": [{"text": lesion.advice_text}],
        "bodySite": {"text": lesion.place},
        "component": [
            {"code": {"text": axis}, "valueQuantity": {"value": size.tenths / 10, **millimetres}}
            for axis, size in lesion.sizes.items()
        ],
    }


def _concept(system: str, code: str, display: str) -> dict[str, Any]:
    return {"coding": [{"system": system, "code": code, "display": display}]}


def _uid(uid: str) -> dict[str, str]:
    return {"system": "urn:dicom:uid", "value": f"urn:oid:{uid}"}


def _without_blanks(value: Any) -> Any:
    """FHIR allows no empty string, list or object."""
    if isinstance(value, dict):
        return {key: kept for key, each in value.items() if (kept := _without_blanks(each)) not in ("", None, [], {})}
    if isinstance(value, list):
        return [kept for each in value if (kept := _without_blanks(each)) not in ("", None, [], {})]
    return _NOT_TEXT.sub("", value).strip() if isinstance(value, str) else value
