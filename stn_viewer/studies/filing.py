"""Filing images under the right patient and study."""

from collections.abc import Collection, Sequence
from dataclasses import asdict

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from engine.imaging.scan import StudyDetails
from stn_viewer.studies.identity import names_its_study, study_key
from stn_viewer.studies.patients import (
    DETAILS,
    details_of,
    identity_of,
    index_for_search,
    patient_for,
    rows_of_person,
    studies_of,
)
from stn_viewer.studies.records import ImageEntry, Purpose, Status, StudySummary
from stn_viewer.studies.staging import Arrival
from stn_viewer.workspace.archive import Archive
from stn_viewer.workspace.tables.studies import ImageRow, StudyKeyRow, StudyRow


def key_of(arrival: Arrival) -> str:
    return study_key(arrival.scan.identity, arrival.scan.details)


def study_for(
    session: Session, arrivals: Sequence[Arrival], label: str = "", purpose: Purpose = Purpose.READING
) -> StudyRow:
    """The study that these images, opened together, belong to. `label` names a new one that has no patient."""
    lead = next((arrival for arrival in arrivals if not arrival.scan.identity.is_blank), arrivals[0])
    if names_its_study(lead.scan.identity):
        study = study_with_key(session, key_of(lead)) or released_study_of(session, lead)
    else:
        study = study_holding(session, {arrival.sha256 for arrival in arrivals})
    if study and (known := known_image(session, study.id, lead)):
        study = session.get_one(StudyRow, where_now(session, known).study_id)
    if not study:
        study = new_study(session, lead, label, purpose)
        study.synthetic = all(arrival.scan.synthetic for arrival in arrivals)
    if purpose == Purpose.READING:
        list_for_reading(study)
    return study


def new_study(session: Session, lead: Arrival, label: str = "", purpose: Purpose = Purpose.READING) -> StudyRow:
    identity = lead.scan.identity
    study = StudyRow(
        patient=patient_for(session, identity),
        uid=identity.study_uid,
        study_date=identity.study_date,
        first_file=label or lead.file_name,
        purpose=Purpose(purpose).value,
        details=DETAILS.dump_json(lead.scan.details).decode(),
        header_key=key_of(lead),
        synthetic=lead.scan.synthetic,
    )
    index_for_search(session, study)
    session.add(study)
    session.flush()
    if names_its_study(identity):
        add_key(session, study, study.header_key)
    return study


def list_for_reading(study: StudyRow) -> None:
    """One that came for labelling, or was removed, joins the worklist when it is imported for reading."""
    study.purpose = Purpose.READING.value


def add_key(session: Session, study: StudyRow, key: str) -> None:
    if not session.scalar(select(StudyKeyRow.id).filter_by(study_id=study.id, key=key)):
        session.add(StudyKeyRow(study_id=study.id, key=key))


def study_with_key(session: Session, key: str) -> StudyRow | None:
    query = select(StudyRow).join(StudyKeyRow).where(StudyKeyRow.key == key)
    return session.scalar(query.order_by(StudyKeyRow.id.desc()).limit(1))


def study_with_copy(session: Session, arrival: Arrival) -> StudyRow | None:
    """The study with this UID that has this very image, whatever its header says of the patient."""
    same = (StudyRow.uid == arrival.scan.identity.study_uid) & (ImageRow.content == arrival.content)
    return session.scalar(select(StudyRow).join(ImageRow).where(same, ~ImageRow.removed).order_by(StudyRow.id).limit(1))


def released_study_of(session: Session, arrival: Arrival) -> StudyRow | None:
    """The first release stored no keys, so its studies are known by their images."""
    study, identity = study_with_copy(session, arrival), arrival.scan.identity
    if not study or study.header_key or study.study_date != identity.study_date:
        return None
    if not identity_of(study).same_patient(identity):
        return None
    add_key(session, study, key_of(arrival))
    return study


def study_holding(session: Session, hashes: Collection[str]) -> StudyRow | None:
    """The latest that has all of these files."""
    holders = select(ImageRow.study_id).where(ImageRow.sha256.in_(hashes), ~ImageRow.removed)
    holders = holders.group_by(ImageRow.study_id).having(func.count() == len(hashes))
    study_id = session.scalar(holders.order_by(ImageRow.study_id.desc()))
    return session.get(StudyRow, study_id) if study_id else None


def known_image(session: Session, study_id: int, arrival: Arrival) -> ImageRow | None:
    return session.scalar(select(ImageRow).filter_by(study_id=study_id, content=arrival.content))


def where_now(session: Session, image: ImageRow) -> ImageRow:
    """Its row in the study that it was last moved to."""
    while image.moved_to:
        image = session.get_one(ImageRow, image.moved_to)
    return image


def image_for(session: Session, study_id: int, arrival: Arrival) -> tuple[int, bool]:
    """Its id, and whether it is new. Its file is in the archive before its row is saved."""
    known = known_image(session, study_id, arrival)
    if not known or known.sha256 == arrival.sha256:
        arrival.keep()
    if known and not (known := where_now(session, known)).removed:
        return known.id, False
    image = known or ImageRow(
        study_id=study_id,
        sha256=arrival.sha256,
        file_name=arrival.file_name,
        content=arrival.content,
        position=arrival.position,
        frames=arrival.scan.frames,
        thumbnail=arrival.thumbnail,
    )
    image.removed = False
    session.add(image)
    study = session.get_one(StudyRow, image.study_id)
    study.unprepared += 1
    if study.details:
        set_details(session, study, details_of(study), arrival.scan.details)
    session.flush()
    return image.id, True


def set_details(session: Session, study: StudyRow, details: StudyDetails, for_blanks: StudyDetails) -> None:
    merged = StudyDetails(**{name: value or getattr(for_blanks, name) for name, value in asdict(details).items()})
    if study.details != (text := DETAILS.dump_json(merged).decode()):
        study.details = text
        index_for_search(session, study)


def summary_of(study: StudyRow) -> StudySummary:
    status = Status(study.status)
    return StudySummary(study.id, identity_of(study), study.first_file, study.synthetic, status, details_of(study))


def image_rows(session: Session, study_id: int) -> Sequence[ImageRow]:
    """In the order in which they were acquired."""
    query = select(ImageRow).filter_by(study_id=study_id, removed=False)
    return session.scalars(query.order_by(ImageRow.position, ImageRow.id)).all()


def load_images(session: Session, archive: Archive, study_id: int) -> dict[int, ImageEntry]:
    return {
        row.id: ImageEntry(row.id, row.file_name, archive.path(row.sha256), row.frames, row.thumbnail)
        for row in image_rows(session, study_id)
    }


def studies_of_patient(session: Session, study: StudyRow) -> Sequence[StudyRow]:
    """All that are for reading, that one included."""
    return studies_of(session, rows_of_person(session, study.patient))
