"""A PACS by DICOMweb: QIDO-RS, WADO-RS and STOW-RS."""

import io
import logging
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import requests
from dicomweb_client import DICOMwebClient
from pydicom import Dataset, dcmread

from engine.errors import UserError
from stn_viewer.studies.pacs import client, statuses
from stn_viewer.studies.pacs.client import Instance, Pacs, Refused, Spool
from stn_viewer.studies.pacs.settings import SECONDS_TO_CONNECT, PacsSettings, Unreachable

# Its messages quote URLs, which hold patients' names and IDs. So do those of `requests`, which are never shown.
logging.getLogger("dicomweb_client").setLevel(logging.CRITICAL + 1)

_AS_STORED = (("application/dicom", "*"),)
_CONFLICT = 409
_HTTP_WORDS = {
    400: "it did not understand the request",
    401: "the user or the password is wrong",
    403: "this user is not allowed to do that",
    404: "there is nothing at that address; check the URL",
    406: "it cannot send the files in a form that is understood here",
    413: "the request is too large for it",
    415: "it does not accept that kind of object",
    503: "it is busy",
}


class _Session(requests.Session):
    def prepare_request(self, request: requests.Request) -> requests.PreparedRequest:
        """The client escapes a wildcard, and Orthanc then finds nothing."""
        prepared = super().prepare_request(request)
        prepared.url = prepared.url and prepared.url.replace("%2A", "*")
        return prepared


class WebPacs(Pacs):
    def __init__(self, settings: PacsSettings) -> None:
        super().__init__(settings)
        session = _Session()
        # Patients' data goes to the server that was set up, and not to a proxy or wherever that points.
        session.trust_env, session.max_redirects = False, 0
        session.verify = settings.trusted_certificate or ssl.get_default_verify_paths().cafile or True
        if settings.our_certificate:
            session.cert = (
                (settings.our_certificate, settings.our_key) if settings.our_key else settings.our_certificate
            )
        if settings.user:
            session.auth = settings.user, settings.password
        timeout = SECONDS_TO_CONNECT, client.SECONDS_OF_SILENCE  # the second is for each read, and not for the whole
        self._web = DICOMwebClient(settings.url.rstrip("/"), session, permissive_uid=True, timeout=timeout)
        self._web.set_http_retry_params(retry=False)
        self._aborted = False

    def abort(self) -> None:
        """It ends after the file that is on its way."""
        self._aborted = True

    def echo(self) -> None:
        self._query("STUDY", {"StudyInstanceUID": "1.2.3"}, 1)

    def store(self, objects: Sequence[Dataset]) -> None:
        for each in objects:
            with self._asking("the report"):
                each.save_as(file := io.BytesIO(), enforce_file_format=True)  # the client adds no preamble
                try:
                    answer = self._web.store_instances([dcmread(io.BytesIO(file.getvalue()))])
                except requests.HTTPError as error:
                    if error.response is None or error.response.status_code != _CONFLICT:
                        raise
                    answer = Dataset.from_json(error.response.json())
                # Orthanc answers "OK" to a part that it has passed over.
                if not (answer.get("ReferencedSOPSequence") or answer.get("FailedSOPSequence")):
                    raise Refused("the PACS did not confirm that it has stored the report")
                for failed in answer.get("FailedSOPSequence") or ():
                    if (reason := int(failed.get("FailureReason") or 0)) != statuses.DUPLICATE:
                        raise Refused(f"the PACS did not complete the report: {statuses.in_words(reason)}")

    def _query(self, level: str, keys: dict[str, str], most: int) -> tuple[list[Dataset], str]:
        filters = {keyword: value for keyword, value in keys.items() if value}
        search: Any = self._web.search_for_studies
        within = []
        if level != "STUDY":
            search = self._web.search_for_series if level == "SERIES" else self._web.search_for_instances
            within = [
                filters.pop(keyword) for keyword in ("StudyInstanceUID", "SeriesInstanceUID") if keyword in filters
            ]
        with self._asking("the search"):
            matches = search(*within, limit=most + 1, fields=list(keys), search_filters=filters)
            found = [Dataset.from_json(match) for match in matches[:most]]
        return found, f"more than {most} match" if len(matches) > most else ""

    def _retrieve(self, spool: Spool, instance: Instance | None) -> int:
        with self._asking("the retrieval"):
            if instance:
                arriving = iter([self._web.retrieve_instance(spool.study_uid, instance.series_uid, instance.uid)])
            else:
                arriving = self._web.iter_study(spool.study_uid, _AS_STORED)
            for dataset in arriving:
                dataset.save_as(encoded := io.BytesIO())
                spool.take(encoded.getvalue())
                self._check_running()
        return 0

    def _check_running(self) -> None:
        if self._aborted:
            raise Unreachable("the transfer was stopped")

    @contextmanager
    def _asking(self, what: str) -> Iterator[None]:
        where = f"the PACS at {self.settings.url}"
        self._check_running()
        try:
            yield
        except UserError:
            raise
        except requests.exceptions.SSLError:
            raise Unreachable(f"{where} has a TLS certificate that is not trusted, or does not trust ours") from None
        except (requests.ConnectionError, requests.Timeout):
            raise Unreachable(f"{where} did not answer") from None
        except requests.TooManyRedirects:
            raise Unreachable(f"{where} points to another address; give that one as the URL") from None
        except requests.HTTPError as error:
            code = error.response.status_code if error.response is not None else 0
            raise Refused(
                f"the PACS did not complete {what}: {_HTTP_WORDS.get(code, 'it failed')} (HTTP {code})"
            ) from None
        except Exception as error:  # the client and pydicom raise almost anything on an answer that is not DICOM
            raise Refused(f"{where} gave no usable answer during {what} ({type(error).__name__})") from None
