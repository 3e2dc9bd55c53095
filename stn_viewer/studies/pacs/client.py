"""Talking to a PACS: echo, query, retrieve and store. Every call blocks, for a bounded time."""

import ssl
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from pydicom import Dataset, uid
from pynetdicom import AE, _config, build_context, build_role, evt, sop_class
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext
from pynetdicom.status import code_to_category

from engine.errors import UserError, first_line
from engine.imaging.formats.dicom_header import read_identity, text_of
from engine.imaging.scan import Identity
from stn_viewer.studies.pacs.settings import PacsSettings

# pynetdicom would otherwise log queries and their answers.
_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False

MOST_FOUND = 200
MOST_PRIORS = 5
_SECONDS_TO_CONNECT = 5
_SECONDS_TO_ANSWER = 30
_FIND = sop_class.StudyRootQueryRetrieveInformationModelFind
_GET = sop_class.StudyRootQueryRetrieveInformationModelGet
_MOVE = sop_class.StudyRootQueryRetrieveInformationModelMove
_IMAGES = (
    uid.UltrasoundImageStorage,
    uid.UltrasoundMultiFrameImageStorage,
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
    uid.UID("1.2.840.10008.5.1.4.1.1.6"),  # the two retired ultrasound classes
    uid.UID("1.2.840.10008.5.1.4.1.1.3"),
)
# Taken too, and then passed over: some servers give up on a study at the first object that is refused.
_OTHERS = (
    uid.ComprehensiveSRStorage,
    uid.EnhancedSRStorage,
    uid.BasicTextSRStorage,
    uid.KeyObjectSelectionDocumentStorage,
    uid.GrayscaleSoftcopyPresentationStateStorage,
    uid.EncapsulatedPDFStorage,
)
_PLAIN: list[str] = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
_COMPRESSED = (
    uid.JPEGBaseline8Bit,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.JPEG2000,
    uid.RLELossless,
)


@dataclass(frozen=True)
class FoundStudy:
    identity: Identity
    description: str
    accession: str


class Pacs:
    def __init__(self, settings: PacsSettings) -> None:
        self._settings = settings
        self._entity = AE(settings.our_title)
        self._entity.connection_timeout = self._entity.acse_timeout = _SECONDS_TO_CONNECT
        self._entity.dimse_timeout = self._entity.network_timeout = _SECONDS_TO_ANSWER

    def abort(self) -> None:
        """From any thread: end whatever is in progress."""
        self._entity.shutdown()

    def echo(self) -> None:
        with self._connected([build_context(sop_class.Verification)]) as association:
            _check(association.send_c_echo(), "the test")

    def find(
        self, patient_id: str = "", name: str = "", day: date | None = None, accession: str = ""
    ) -> list[FoundStudy]:
        """Ultrasound studies, the latest first."""
        query = Dataset()
        query.SpecificCharacterSet, query.QueryRetrieveLevel, query.ModalitiesInStudy = "ISO_IR 192", "STUDY", "US"
        query.PatientID, query.AccessionNumber = patient_id, accession
        query.PatientName = "*".join(name.replace(",", " ").split()) + "*" if name else ""
        query.StudyDate = day.strftime("%Y%m%d") if day else ""
        query.StudyInstanceUID = query.PatientBirthDate = query.IssuerOfPatientID = query.StudyDescription = ""
        found: list[FoundStudy] = []
        with self._connected([build_context(_FIND)]) as association:
            for status, match in association.send_c_find(query, _FIND):
                _check(status, "the search")
                if match is not None:
                    found.append(
                        FoundStudy(
                            read_identity(match), text_of(match, "StudyDescription"), text_of(match, "AccessionNumber")
                        )
                    )
                if len(found) > MOST_FOUND:
                    association.abort()
                    raise UserError(f"more than {MOST_FOUND} studies match; narrow the search")
        return sorted(found, key=lambda study: study.identity.study_date or date.min, reverse=True)

    def priors(self, study: Identity) -> list[FoundStudy]:
        """The server's match is checked again here, since * and ? in an ID are wildcards to it."""
        if not (study.patient_id and study.study_date):
            return []
        own = (each for each in self.find(study.patient_id) if each.identity.same_patient(study))
        return [each for each in own if (each.identity.study_date or date.max) < study.study_date][:MOST_PRIORS]

    def retrieve(self, study_uid: str, folder: Path) -> int:
        """Writes the study's files, and returns how many the server could not send."""

        def receive(event: Any) -> int:
            (folder / uuid.uuid4().hex).write_bytes(event.encoded_dataset())
            return 0

        if not study_uid:
            raise UserError("the PACS gave no UID for that study")  # a blank one would match every study
        query = Dataset()
        query.QueryRetrieveLevel, query.StudyInstanceUID = "STUDY", study_uid
        handlers = [(evt.EVT_C_STORE, receive)]
        if self._settings.move_port > 0:
            with self._connected([build_context(_MOVE)]) as association, self._listening(association, handlers):
                return _count_unsent(association.send_c_move(query, self._settings.our_title, _MOVE))
        offers = [build_context(kind, _PLAIN) for kind in (*_IMAGES, *_OTHERS)]
        offers += [build_context(kind, syntax) for kind in _IMAGES for syntax in _COMPRESSED]
        roles = [build_role(kind, scp_role=True) for kind in (*_IMAGES, *_OTHERS)]
        with self._connected([build_context(_GET), *offers], ext_neg=roles, evt_handlers=handlers) as association:
            return _count_unsent(association.send_c_get(query, _GET))

    def store(self, objects: Sequence[Dataset]) -> None:
        with self._connected(
            [build_context(kind, _PLAIN) for kind in {each.SOPClassUID for each in objects}]
        ) as association:
            if association.rejected_contexts:
                raise UserError(
                    f"the PACS does not accept {uid.UID(association.rejected_contexts[0].abstract_syntax or '').name}"
                )
            for each in objects:
                _check(association.send_c_store(each), "the report")

    @contextmanager
    def _connected(self, contexts: list[PresentationContext], **options: Any) -> Iterator[Association]:
        settings, tls = self._settings, self._settings.tls_context()
        where = f"the PACS at {settings.host}:{settings.port}"
        try:
            association = self._entity.associate(
                settings.host,
                settings.port,
                contexts,
                settings.their_title,
                tls_args=(tls, settings.host) if tls else None,
                **options,
            )
        except (OSError, UnicodeError) as error:
            raise UserError(f"{where} cannot be reached ({first_line(error)})") from error
        if association.is_rejected:
            raise UserError(f"{where} refused the connection; check both AE titles")
        if not association.is_established:
            if association.rejected_contexts:
                raise UserError(f"{where} does not offer that service")
            raise UserError(f"{where} did not answer" + (", or its TLS certificate is not trusted" if tls else ""))
        try:
            yield association
        except (ValueError, RuntimeError) as error:  # no accepted context, or the association ended
            raise UserError(f"{where} could not do that ({first_line(error)})") from error
        finally:
            association.release()

    @contextmanager
    def _listening(self, association: Association, handlers: list[Any]) -> Iterator[None]:
        """For C-MOVE: only while it lasts, only on the address that reaches the PACS, and only for our title."""
        receiver = AE(self._settings.our_title)
        receiver.require_called_aet = True
        offers = [build_context(kind, [*_PLAIN, *_COMPRESSED]) for kind in (*_IMAGES, *_OTHERS)]
        address = association.requestor.address, self._settings.move_port
        try:
            tls = self._settings.tls_context(ssl.Purpose.CLIENT_AUTH)
            receiver.start_server(address, block=False, ssl_context=tls, evt_handlers=handlers, contexts=offers)
        except OSError as error:
            raise UserError(f"port {address[1]} cannot be opened here ({error.strerror})") from error
        try:
            yield
        finally:
            receiver.shutdown()


def _count_unsent(replies: Iterable[tuple[Dataset, Dataset | None]]) -> int:
    """Waits for a retrieval's last reply, which has the total."""
    for status, _ in replies:
        _check(status, "the retrieval")
    return int(status.get("NumberOfFailedSuboperations") or 0)


def _check(status: Dataset, what: str) -> None:
    if "Status" not in status:
        raise UserError(f"the PACS stopped answering during {what}")
    if code_to_category(status.Status) not in ("Success", "Pending", "Warning"):
        raise UserError(f"the PACS refused {what} (status {status.Status:#06x})")
