"""Patients in the database: finding one, their near matches, and the text by which their studies are searched."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import TypeAdapter
from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from engine.imaging.scan import Identity, StudyDetails
from stn_viewer.studies.identity import folded, is_near_match, patient_key, real_id
from stn_viewer.studies.records import Patient, Purpose
from stn_viewer.workspace.tables.studies import DistinctRow, PatientRow, StudyRow

DETAILS = TypeAdapter(StudyDetails)
_MOST_NEAR_MATCHES = 5


def identity_of_patient(patient: PatientRow) -> Identity:
    return Identity(patient.identifier, patient.issuer, patient.name, patient.birth_date)


def identity_of(study: StudyRow) -> Identity:
    return replace(identity_of_patient(study.patient), study_uid=study.uid, study_date=study.study_date)


def details_of(study: StudyRow) -> StudyDetails:
    return DETAILS.validate_json(study.details or "{}")


def patient_for(session: Session, identity: Identity) -> PatientRow:
    """The patient with the same key, or else a new one."""
    if key := patient_key(identity):
        for patient in session.scalars(select(PatientRow).filter_by(identifier=identity.patient_id)):
            if patient_key(identity_of_patient(patient)) == key:
                note_spelling(patient, identity.name)
                return patient
    patient = PatientRow(
        identifier=identity.patient_id, issuer=identity.issuer, name=identity.name, birth_date=identity.birth_date
    )
    session.add(patient)
    session.flush()
    return patient


def note_spelling(patient: PatientRow, name: str) -> None:
    if name and name not in (patient.name, *patient.spellings):
        patient.spellings = [*patient.spellings, name]


def rows_of_person(session: Session, patient: PatientRow) -> Sequence[PatientRow]:
    """That patient, and all that are merged with them."""
    same = or_(PatientRow.id == patient.person, PatientRow.merged_into == patient.person)
    return session.scalars(select(PatientRow).where(same).order_by(PatientRow.id)).all()


def studies_of(session: Session, patients: Sequence[PatientRow]) -> Sequence[StudyRow]:
    """Those that are for reading."""
    query = select(StudyRow).where(StudyRow.patient_id.in_([each.id for each in patients])).order_by(StudyRow.id)
    # Asked for the purpose too, SQLite would go through every study by that index.
    return [study for study in session.scalars(query) if study.purpose == Purpose.READING]


def patient_of(session: Session, row: PatientRow) -> Patient:
    days = tuple(study.study_date for study in studies_of(session, [row]))
    return Patient(row.id, identity_of_patient(row), tuple(row.spellings), days)


def near_matches(session: Session, study: StudyRow) -> list[Patient]:
    """Other patients who may be this study's, and about whom nobody has decided. One for each person."""
    own = rows_of_person(session, study.patient)
    identities = list(map(identity_of_patient, own))
    decided = select(DistinctRow.other_id).where(DistinctRow.patient_id.in_([each.id for each in own]))
    passed = {study.patient.person}
    passed |= {each.person for each in session.scalars(select(PatientRow).where(PatientRow.id.in_(decided)))}
    same_id = PatientRow.identifier.in_([each.patient_id for each in identities if real_id(each)])
    same_birth = PatientRow.birth_date.in_([each.birth_date for each in identities if each.birth_date])
    found: list[Patient] = []
    for other in session.scalars(select(PatientRow).where(or_(same_id, same_birth)).order_by(PatientRow.id.desc())):
        is_near = any(is_near_match(each, identity_of_patient(other)) for each in identities)
        if is_near and other.person not in passed and (match := patient_of(session, other)).days:
            passed.add(other.person)
            found.append(match)
        if len(found) == _MOST_NEAR_MATCHES:
            break
    return found


def index_for_search(session: Session, study: StudyRow) -> None:
    """A study is found by every name and ID of its patient."""
    own = rows_of_person(session, study.patient)
    facts = [fact for each in own for fact in (each.name, *each.spellings, each.identifier)]
    facts += [details_of(study).accession, str(study.study_date or ""), study.first_file]
    study.search_text = folded(" ".join(filter(None, facts)))
