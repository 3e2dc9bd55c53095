"""Sending what waits in the outbox, for the app and for the service."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from engine.errors import UserError, first_line
from stn_viewer.reporting.outbox import Destination, Outbox
from stn_viewer.reporting.ris.settings import RisSettings, load_ris_settings
from stn_viewer.studies.pacs.settings import PacsSettings, Unreachable, load_settings
from stn_viewer.workspace.workspace import Workspace

if TYPE_CHECKING:  # slow to import, and needed only once there is something to send
    from stn_viewer.reporting.documents import Document
    from stn_viewer.studies.pacs.client import Pacs

Connect = Callable[[PacsSettings], "Pacs"]


def send_waiting(workspace: Workspace, connect: Connect, *, retrying: bool = True) -> list[str]:
    """To the destinations that are set up here. Gives each attempt's failure, which is blank for one that arrived.

    A report that fails stays in the outbox. Drawing its PDF needs a QGuiApplication.
    """
    outbox, outcomes = Outbox(workspace), []
    senders: dict[Destination, Callable[[Document], None]] = {}
    if pacs := load_settings(workspace.home):
        senders[Destination.PACS] = partial(_to_pacs, connect, pacs)
    if ris := load_ris_settings(workspace.home):
        senders[Destination.RIS] = partial(_to_ris, ris)
    absent: dict[Destination, str] = {}
    for sending in outbox.waiting():
        if sending.destination not in senders or (sending.last_error and not retrying) or not outbox.claim(sending):
            continue
        if not (failure := absent.get(sending.destination, "")):
            try:
                senders[sending.destination](_document(workspace, sending.report_id))
            except Unreachable as error:
                failure = absent[sending.destination] = str(error)
            except UserError as error:
                failure = str(error)
            except Exception as error:  # one report must not hold up the others
                failure = f"it could not be written ({type(error).__name__}: {first_line(error)})"
        outbox.record(sending, failure)
        outcomes.append(failure)
    return outcomes


def _document(workspace: Workspace, report_id: int) -> "Document":
    from stn_viewer.reporting.documents import load_document

    with workspace.transaction() as session:
        return load_document(session, workspace.archive, report_id)


def _to_pacs(connect: Connect, settings: PacsSettings, document: "Document") -> None:
    from stn_viewer.reporting.dicom.structured_report import dicom_objects

    objects = [each for each in dicom_objects(document) if settings.send_pdf or "EncapsulatedDocument" not in each]
    connect(settings).store(objects)


def _to_ris(settings: RisSettings, document: "Document") -> None:
    from stn_viewer.reporting.pdf import report_pdf
    from stn_viewer.reporting.ris.mllp import send_message
    from stn_viewer.reporting.ris.oru import control_id, oru_message

    message = oru_message(document.report, settings, report_pdf(document) if settings.send_pdf else None)
    send_message(settings, message, control_id(document.report))
