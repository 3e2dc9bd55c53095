"""Filing images under the right patient and study."""

from collections.abc import Sequence

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from engine.imaging.scan import Identity
from stn_viewer.studies.records import ImageEntry, Purpose, Status, StudySummary
from stn_viewer.studies.staging import Arrival
from stn_viewer.workspace.archive import Archive
from stn_viewer.workspace.tables.studies import ImageRow, PatientRow, StudyRow


def identity_of(study: StudyRow) -> Identity:
    patient = study.patient
    return Identity(patient.identifier, patient.issuer, patient.name, patient.birth_date, study.uid, study.study_date)


def study_for(
    session: Session, arrivals: Sequence[Arrival], label: str = "", purpose: Purpose = Purpose.READING
) -> StudyRow:
    """The study of these images. One that came for labelling joins the worklist once it is imported for reading."""
    study = _found_or_added(session, arrivals, label, purpose)
    if purpose == Purpose.READING:
        study.purpose = Purpose.READING.value
    return study


def _found_or_added(session: Session, arrivals: Sequence[Arrival], label: str, purpose: Purpose) -> StudyRow:
    """The study that these images, opened together, belong to. `label` names a new one that has no patient."""
    lead = next((arrival for arrival in arrivals if not arrival.scan.identity.is_blank), arrivals[0])
    identity = lead.scan.identity
    if identity.study_uid:
        for study in session.scalars(select(StudyRow).where(StudyRow.uid == identity.study_uid)):
            if identity_of(study).same_patient(identity):
                return study
    elif filed := _study_holding(session, {arrival.sha256 for arrival in arrivals}):
        return filed
    label = label or lead.file_name
    study = StudyRow(
        patient=_patient_for(session, identity),
        uid=identity.study_uid,
        study_date=identity.study_date,
        first_file=label,
        purpose=Purpose(purpose).value,
        search_text=f"{identity.name} {identity.patient_id} {identity.study_date or ''} {label}".casefold(),
        synthetic=all(arrival.scan.synthetic for arrival in arrivals),
    )
    session.add(study)
    session.flush()
    return study


def _study_holding(session: Session, hashes: set[str]) -> StudyRow | None:
    holders = select(ImageRow.study_id).where(ImageRow.sha256.in_(hashes)).group_by(ImageRow.study_id)
    study_id = session.scalar(holders.having(func.count() == len(hashes)).order_by(ImageRow.study_id.desc()))
    return session.get(StudyRow, study_id) if study_id else None


def _patient_for(session: Session, identity: Identity) -> PatientRow:
    if identity.patient_id:
        for patient in session.scalars(select(PatientRow).where(PatientRow.identifier == identity.patient_id)):
            if identity.same_patient(Identity(patient.identifier, patient.issuer, patient.name, patient.birth_date)):
                return patient
    return PatientRow(
        identifier=identity.patient_id, issuer=identity.issuer, name=identity.name, birth_date=identity.birth_date
    )


def image_for(session: Session, study_id: int, arrival: Arrival) -> tuple[int, bool]:
    """Its id, and whether it is new to the study. Its file is in the archive before its row is saved."""
    same = select(ImageRow.id, ImageRow.sha256).filter_by(study_id=study_id, content=arrival.content)
    known = session.execute(same).first()
    if not known or known.sha256 == arrival.sha256:
        arrival.keep()
    if known:
        return known.id, False
    image = ImageRow(
        study_id=study_id,
        sha256=arrival.sha256,
        file_name=arrival.file_name,
        content=arrival.content,
        position=arrival.position,
        frames=arrival.scan.frames,
        thumbnail=arrival.thumbnail,
    )
    session.add(image)
    session.flush()
    return image.id, True


def summary_of(study: StudyRow) -> StudySummary:
    return StudySummary(study.id, identity_of(study), study.first_file, study.synthetic, Status(study.status))


def load_images(session: Session, archive: Archive, study_id: int) -> dict[int, ImageEntry]:
    """In the order in which they were acquired."""
    rows = session.scalars(select(ImageRow).filter_by(study_id=study_id).order_by(ImageRow.position, ImageRow.id))
    return {
        row.id: ImageEntry(row.id, row.file_name, archive.path(row.sha256), row.frames, row.thumbnail) for row in rows
    }


def studies_of_patient(session: Session, study: StudyRow) -> Sequence[StudyRow]:
    """All that are for reading, that one included."""
    return session.scalars(select(StudyRow).filter_by(patient_id=study.patient_id, purpose="reading")).all()
