"""Whose report it is, what it was compared with, and who signed it."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from engine.cli import RESEARCH_NOTICE
from engine.imaging.scan import Identity
from engine.tirads.special_cases import age_in_years
from stn_viewer.reading.assessment import earlier_scans
from stn_viewer.reading.study import OpenStudy
from stn_viewer.reporting.report import ADDENDUM, AMENDMENT, ReportedLesion, Section, SignedReport
from stn_viewer.reporting.wording.measures import day_text, listed, sentence
from stn_viewer.studies.records import Status, display_name
from stn_viewer.wording import counted

SYNTHETIC_NOTICE = "SYNTHETIC PHANTOM, NOT A PATIENT"
_SECOND_READ = "INDEPENDENT SECOND READ, NOT THE FINAL REPORT"
_SEXES = {"F": "female", "M": "male", "O": "other"}


def header_lines(study: OpenStudy) -> tuple[str, ...]:
    summary = study.summary
    identity, details, born, day = summary.identity, summary.details, summary.identity.birth_date, study.day
    age = f" (age {counted(age_in_years(born, day), 'year')})" if born and day and born <= day else ""
    facts = {
        "Patient": display_name(identity) or f"not identified ({summary.first_file})",
        "ID": identity.patient_id + (f" ({identity.issuer})" if identity.patient_id and identity.issuer else ""),
        "Born": born and f"{day_text(born)}{age}",
        "Sex": _SEXES.get(details.sex),
        "Study date": day and day_text(day),
        "Accession": details.accession,
        "Referrer": display_name(Identity(name=details.referrer)),
        "Institution": details.institution,
    }
    notices = [*([SYNTHETIC_NOTICE] if summary.synthetic else []), *([_SECOND_READ] if study.is_second_read else [])]
    return (*notices, *(f"{name}: {' '.join(value.split())}" for name, value in facts.items() if value))


def comparison(study: OpenStudy) -> str:
    earlier = {
        other.identity.study_date: other
        for other in study.other_studies
        if other.identity.study_date and study.day and other.identity.study_date < study.day
    }
    compared = {scan.day for finding in study.read.findings.values() for scan in earlier_scans(study, finding)}
    compared |= {day for day, other in earlier.items() if other.status in (Status.SIGNED, Status.AMENDED)}
    said = []
    if compared:
        said.append(f"Ultrasound of {listed([day_text(day) for day in sorted(compared, reverse=True)])}.")
    if unread := sorted(earlier.keys() - compared, reverse=True):
        said.append(f"No measurements were compared with the study of {listed([day_text(day) for day in unread])}.")
    return " ".join(said)


def signature(study: OpenStudy, signer: str, signed_at: datetime) -> Section:
    lines = [f"{signer}, {_moment(signed_at)}"]
    if others := [name for name in study.history.contributors if name != signer]:
        lines.append(f"Findings entered by {listed(others)}")
    return Section("Signed", (*lines, RESEARCH_NOTICE))


def amendment(replaced: SignedReport, lesions: Sequence[ReportedLesion], reason: str) -> Section:
    lines = [f"This version replaces the report that {replaced.signer} signed on {_moment(replaced.signed_at)}."]
    if reason.strip():
        lines.append(f"Reason: {sentence(reason)}")
    lines += _changes(replaced.lesions, lesions)
    for addendum in (section for section in replaced.sections if section.heading == ADDENDUM):
        lines.append(f"That report had this addendum, by {addendum.lines[0]}: {' '.join(addendum.lines[1:])}")
    return Section(AMENDMENT, tuple(lines))


def _changes(before: Sequence[ReportedLesion], after: Sequence[ReportedLesion]) -> Iterator[str]:
    old, new = ({each.tracking_uid: each for each in lesions} for lesions in (before, after))
    for uid, now in new.items():
        if not (then := old.get(uid)):
            yield f"{now.title} has been added."
            continue
        aspects = (
            ("place", (then.side, then.pole, then.place) != (now.side, now.pole, now.place), then.place, now.place),
            ("size", then.sizes != now.sizes, then.size_text, now.size_text),
            ("category", then.category != now.category, then.category_label, now.category_label),
            ("advice", (then.advice, then.due) != (now.advice, now.due), then.advice_text, now.advice_text),
        )
        changed = [
            f"{name} from “{was or 'none'}” to “{corrected or 'none'}”"
            for name, differs, was, corrected in aspects
            if differs and was != corrected
        ]
        if changed:
            yield f"{now.title} is corrected: {'; '.join(changed)}."
    for uid in (uid for uid in old if uid not in new):
        yield f"{old[uid].title} has been withdrawn."


def _moment(moment: datetime) -> str:
    return f"{day_text(moment.date())} at {moment:%H:%M}"
