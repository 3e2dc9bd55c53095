"""A PACS by DICOM's own network protocol: C-ECHO, C-FIND, C-GET or C-MOVE, and C-STORE."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydicom import Dataset, uid
from pynetdicom import AE, build_context, build_role, evt, sop_class
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext
from pynetdicom.status import code_to_category

from engine.errors import UserError, first_line
from stn_viewer.studies.pacs import client, statuses
from stn_viewer.studies.pacs.client import Instance, Pacs, Refused, Spool
from stn_viewer.studies.pacs.listener import addresses_of, cut_off, listening
from stn_viewer.studies.pacs.settings import SECONDS_TO_CONNECT, PacsSettings, Unreachable, listed

_FIND = sop_class.StudyRootQueryRetrieveInformationModelFind
_GET = sop_class.StudyRootQueryRetrieveInformationModelGet
_MOVE = sop_class.StudyRootQueryRetrieveInformationModelMove
_COUNTS = ("Completed", "Failed", "Warning", "Remaining")

_PLAIN: list[str] = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
_STILL = (
    *(uid.JPEGBaseline8Bit, uid.JPEGLosslessSV1, uid.RLELossless, uid.JPEGLSLossless),
    *(uid.JPEG2000Lossless, uid.JPEG2000, uid.JPEGExtended12Bit, uid.JPEGLossless),
)
_VIDEO = (uid.MPEG2MPML, uid.MPEG2MPHL, uid.MPEG4HP41, uid.MPEG4HP41BD, uid.MPEG4HP422D, uid.HEVCMP51)
# C-GET must name every kind of object and its compression beforehand, and may name only 128 pairs. These are the
# likely ones. Anything else is asked for by itself afterwards.
_OFFERED: dict[str, Sequence[str]] = {
    uid.UltrasoundImageStorage: _STILL,
    uid.UltrasoundMultiFrameImageStorage: (*_STILL, *_VIDEO),
    uid.SecondaryCaptureImageStorage: _STILL,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage: (*_STILL, *_VIDEO),
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage: _STILL,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage: _STILL[:3],
    "1.2.840.10008.5.1.4.1.1.6": _STILL[:3],  # the two retired ultrasound classes
    "1.2.840.10008.5.1.4.1.1.3": _STILL[:3],
    uid.EnhancedUSVolumeStorage: _STILL[:3],
    uid.VideoPhotographicImageStorage: _VIDEO,
    **dict.fromkeys((uid.ComprehensiveSRStorage, uid.EnhancedSRStorage, uid.BasicTextSRStorage), ()),
    **dict.fromkeys((uid.Comprehensive3DSRStorage, uid.KeyObjectSelectionDocumentStorage, uid.RawDataStorage), ()),
    **dict.fromkeys((uid.GrayscaleSoftcopyPresentationStateStorage, uid.ColorSoftcopyPresentationStateStorage), ()),
    uid.EncapsulatedPDFStorage: (),
}


class _Watchdog:
    """Ends an association on which nothing has moved for a while. pynetdicom's own timeout ends slow transfers too."""

    def __init__(self) -> None:
        self._last, self._done = time.monotonic(), threading.Event()
        self.has_fired = False

    def touch(self, _event: object = None) -> None:
        self._last = time.monotonic()

    @contextmanager
    def watching(self, association: Association) -> Iterator[None]:
        (thread := threading.Thread(target=self._watch, args=[association], name="watchdog", daemon=True)).start()
        try:
            yield
        finally:
            self._done.set()
            thread.join()

    def _watch(self, association: Association) -> None:
        while (left := self._last + client.SECONDS_OF_SILENCE - time.monotonic()) > 0:
            if self._done.wait(left):
                return
        self.has_fired = True
        cut_off(association)


class DimsePacs(Pacs):
    def __init__(self, settings: PacsSettings) -> None:
        super().__init__(settings)
        self._entity = AE(settings.our_title)
        self._entity.connection_timeout = self._entity.acse_timeout = SECONDS_TO_CONNECT
        self._entity.dimse_timeout = self._entity.network_timeout = None
        self._watchdog, self._aborted = _Watchdog(), False

    def abort(self) -> None:
        self._aborted = True
        for association in self._entity.active_associations:
            cut_off(association)

    def echo(self) -> None:
        with self._connected([build_context(sop_class.Verification)]) as association:
            _check(association.send_c_echo(), "the test")

    def store(self, objects: Sequence[Dataset]) -> None:
        """Whatever it accepts is sent, even if it then turns out not to take everything."""
        kinds = {each.SOPClassUID for each in objects}
        with self._connected([build_context(kind, _PLAIN) for kind in kinds]) as association:
            refused = kinds - {context.abstract_syntax for context in association.accepted_contexts}
            for each in objects:
                if each.SOPClassUID in refused:
                    continue
                if (status := association.send_c_store(each)).get("Status") != statuses.DUPLICATE:
                    _check(status, "the report")
        if refused:
            way_out = "; turn the PDF off in its settings" if refused == {uid.EncapsulatedPDFStorage} else ""
            raise Refused(f"the PACS does not accept {' or '.join(sorted(kind.name for kind in refused))}{way_out}")

    def _query(self, level: str, keys: dict[str, str], most: int) -> tuple[list[Dataset], str]:
        query, found = _identifier(level, keys), list[Dataset]()
        query.SpecificCharacterSet = "ISO_IR 192"
        with self._connected([build_context(_FIND)]) as association:
            for status, match in association.send_c_find(query, _FIND):
                try:
                    _check(status, "the search")
                except UserError as error:
                    if not found:
                        raise
                    return found, str(error)
                if match is not None:
                    if len(found) == most:
                        association.abort()
                        return found, f"more than {most} match"
                    found.append(match)
        return found, ""

    def _retrieve(self, spool: Spool, instance: Instance | None) -> int:
        keys = {"StudyInstanceUID": spool.study_uid}
        if instance:
            keys |= {"SeriesInstanceUID": instance.series_uid, "SOPInstanceUID": instance.uid}
        query = _identifier("IMAGE" if instance else "STUDY", keys)
        if self.settings.move_port:
            with self._connected([build_context(_MOVE)]) as association, self._receiving(association, spool):
                return _total(association.send_c_move(query, self.settings.our_title, _MOVE))
        offered = _OFFERED
        if instance and instance.sop_class:
            offered = {instance.sop_class: [each for each in uid.AllTransferSyntaxes if each not in _PLAIN]}
        contexts = [build_context(_GET), *(build_context(kind, _PLAIN) for kind in offered)]
        contexts += [build_context(kind, syntax) for kind, syntaxes in offered.items() for syntax in syntaxes]
        roles = [build_role(kind, scp_role=True) for kind in offered]
        with self._connected(contexts, [(evt.EVT_C_STORE, lambda event: _keep(spool, event))], roles) as association:
            return _total(association.send_c_get(query, _GET))

    @contextmanager
    def _receiving(self, association: Association, spool: Spool) -> Iterator[None]:
        """For C-MOVE: only while it lasts, only from the PACS, and only the study that was asked for."""
        settings = self.settings

        def store(event: Any) -> int:
            # A cluster may send under another title, and then says whose request it is answering.
            is_ours = event.request.MoveOriginatorApplicationEntityTitle == settings.our_title
            from_pacs = event.assoc.requestor.ae_title == settings.their_title
            return _keep(spool, event) if is_ours or from_pacs else statuses.NOT_AUTHORISED

        hosts = {address for host in (settings.host, *listed(settings.move_from)) for address in addresses_of(host)}
        here = association.requestor.address, settings.move_port
        with listening(here, settings.our_title, settings, hosts, store, self._watchdog.touch):
            yield

    @contextmanager
    def _connected(
        self, contexts: list[PresentationContext], handlers: Sequence[Any] = (), roles: Sequence[Any] = ()
    ) -> Iterator[Association]:
        settings, tls = self.settings, self.settings.tls_context()
        where = f"the PACS at {settings.host}:{settings.port}"
        if self._aborted:
            raise Unreachable("the transfer was stopped")
        self._watchdog = watchdog = _Watchdog()
        try:
            association = self._entity.associate(
                settings.host,
                settings.port,
                contexts,
                settings.their_title or "",
                ext_neg=list(roles),
                tls_args=(tls, settings.host) if tls else None,
                evt_handlers=[*handlers, (evt.EVT_DATA_RECV, watchdog.touch), (evt.EVT_DATA_SENT, watchdog.touch)],
            )
        except (OSError, UnicodeError) as error:
            raise Unreachable(f"{where} cannot be reached ({first_line(error)})") from error
        if association.is_rejected:
            raise Unreachable(f"{where} refused the connection; check both AE titles")
        if not association.is_established:
            if association.rejected_contexts:
                raise Refused(f"{where} does not offer that service")
            raise Unreachable(f"{where} did not answer" + (", or its TLS certificate is not trusted" if tls else ""))
        with watchdog.watching(association):
            try:
                yield association
            except (ValueError, RuntimeError) as error:  # no accepted context, or the association ended
                raise Refused(f"{where} could not do that ({first_line(error)})") from error
            except Refused as error:
                # Some servers hang up where they could have refused. Those are still there to ask again.
                if watchdog.has_fired or self._aborted:
                    raise Unreachable(str(error)) from None
                raise
            finally:
                association.release()


def _identifier(level: str, keys: dict[str, str]) -> Dataset:
    query = Dataset()
    for keyword, value in {"QueryRetrieveLevel": level, **keys}.items():
        setattr(query, keyword, value or None)
    return query


def _keep(spool: Spool, event: Any) -> int:
    try:
        return 0 if spool.take(event.encoded_dataset()) else statuses.NOT_AUTHORISED
    except UserError:
        return statuses.OUT_OF_RESOURCES
    except Exception:  # pydicom raises almost anything on damaged bytes
        return statuses.NOT_UNDERSTOOD


def _total(replies: Iterable[tuple[Dataset, Dataset | None]]) -> int:
    """Waits for a retrieval's last reply."""
    total = 0
    for status, _ in replies:
        _check(status, "the retrieval")
        total = max(total, sum(int(status.get(f"NumberOf{count}Suboperations") or 0) for count in _COUNTS))
    return total


def _check(status: Dataset, what: str) -> None:
    if "Status" not in status:
        raise Refused(f"the PACS stopped answering during {what}")
    if code_to_category(status.Status) not in ("Success", "Pending", "Warning"):
        raise Refused(f"the PACS did not complete {what}: {statuses.in_words(status.Status)}")
