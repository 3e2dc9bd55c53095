"""A version of a report as an HL7 v2.5.1 ORU^R01 message."""

import base64
import re
from datetime import date, datetime

from engine.files import fingerprint_of
from stn_viewer.reporting.report import SignedReport
from stn_viewer.reporting.ris.settings import RisSettings

_ESCAPES = {"\\": "E", "|": "F", "^": "S", "&": "T", "~": "R"}
_SPECIAL = re.compile(r"[\\|^&~\x00-\x1f\x7f]")
_EXAMINATION = "25010-0^US Thyroid^LN"
_REPORT = "18748-4^Diagnostic Imaging Report^LN"
_STUDY = "113014^DICOM Study^DCM"


def control_id(report: SignedReport) -> str:
    """The same whenever this version is sent, so that a receiver can tell a repeat."""
    return f"STN{fingerprint_of(report.uid_seed, report.version)}"


def oru_message(report: SignedReport, settings: RisSettings, pdf: bytes | None = None) -> str:
    """An amendment is the whole report again, under the same order number, marked as corrected."""
    who, details = report.identity, report.details
    status, signed_at = "C" if report.version > 1 else "F", _time(report.signed_at)
    parties = settings.our_application, settings.our_facility, settings.their_application, settings.their_facility
    header = dict(enumerate(map(_escaped, parties), 3)) | {2: "^~\\&", 7: signed_at, 9: "ORU^R01^ORU_R01"}
    header |= {10: control_id(report), 11: "T" if report.synthetic else "P", 12: "2.5.1", 18: "UNICODE UTF-8"}
    patient = {1: "1", 3: f"{_escaped(who.patient_id)}^^^{_escaped(who.issuer)}".rstrip("^"), 5: _name(who.name)}
    patient |= {7: _day(who.birth_date), 8: details.sex}
    accession, scanned = _escaped(details.accession), _day(who.study_date)
    if scanned and details.study_time:
        scanned += details.study_time.strftime("%H%M%S")
    order = {1: "1", 3: accession or fingerprint_of(report.uid_seed), 4: _EXAMINATION, 7: scanned}
    order |= {16: details.referrer and f"^{_name(details.referrer)}", 18: accession, 22: signed_at, 24: "RUS"}
    order |= {25: status, 32: f"&{_escaped(report.signer)}"}
    values = [("ST", _STUDY, _escaped(who.study_uid))] if who.study_uid else []
    values += [("TX", _REPORT, _escaped(line)) for line in report.text.splitlines()]
    if pdf:
        values.append(("ED", _REPORT, f"^Application^PDF^Base64^{base64.b64encode(pdf).decode()}"))
    segments = [_segment("MSH", header), _segment("PID", patient), _segment("PV1", {1: "1", 2: "U"})]
    segments.append(_segment("OBR", order))
    for number, (kind, code, value) in enumerate(values, 1):
        segments.append(_segment("OBX", {1: str(number), 2: kind, 3: code, 4: str(number), 5: value, 11: status}))
    return "".join(f"{segment}\r" for segment in segments)


def _segment(name: str, fields: dict[int, str]) -> str:
    first = 2 if name == "MSH" else 1  # its first field is the separator itself
    return "|".join([name, *(fields.get(number, "") for number in range(first, max(fields) + 1))])


def _escaped(text: str) -> str:
    """python-hl7's own escaping turns any letter beyond ASCII into a code that is not UTF-8."""
    return _SPECIAL.sub(lambda found: f"\\{_ESCAPES.get(found[0]) or f'X{ord(found[0]):02X}'}\\", text)


def _name(name: str) -> str:
    """DICOM has the prefix before the suffix, and HL7 has it after."""
    family, given, middle, prefix, suffix = [*next(filter(None, name.split("=")), "").split("^"), *[""] * 5][:5]
    return "^".join(map(_escaped, (family, given, middle, suffix, prefix))).rstrip("^")


def _day(day: date | None) -> str:
    return day.isoformat().replace("-", "") if day else ""


def _time(moment: datetime) -> str:
    return moment.strftime("%Y%m%d%H%M%S%z")
