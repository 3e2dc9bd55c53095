"""Sending one HL7 message over MLLP, and checking its acknowledgement."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import hl7

from engine.errors import UserError, first_line
from stn_viewer.reporting.ris.settings import RisSettings
from stn_viewer.studies.pacs.settings import SECONDS_TO_CONNECT, Unreachable

_START, _END = b"\x0b", b"\x1c\r"
_SECONDS_OF_SILENCE = 30
_LONGEST_ANSWER = 2**20
_BLOCK = 2**16


def check_connection(settings: RisSettings) -> None:
    """Nothing is sent, since HL7 has no message that every receiver ignores."""
    with _connected(settings):
        pass


def send_message(settings: RisSettings, message: str, control_id: str) -> None:
    """It has arrived only if the RIS accepts it, by its control ID. python-hl7's client would wait for ever."""
    framed, answer = _START + message.encode() + _END, b""
    with _connected(settings) as connection:
        for start in range(0, len(framed), _BLOCK):  # so that the timeout is for silence, and not for the whole
            connection.sendall(framed[start : start + _BLOCK])
        while _END[:1] not in answer and len(answer) < _LONGEST_ANSWER and (more := connection.recv(_BLOCK)):
            answer += more
    try:
        text = answer.partition(_END[:1])[0].lstrip(_START).decode(errors="replace")
        acknowledgement = hl7.parse(text.replace("\r\n", "\r").replace("\n", "\r"))
        code, echoed, reason = (_field(acknowledgement, number) for number in (1, 2, 3))
    except Exception:  # the parser raises almost anything on what is not HL7
        raise UserError("the RIS gave no HL7 acknowledgement") from None
    if code not in ("AA", "CA"):
        raise UserError(f"the RIS refused it ({code}{f': {reason[:200]}' if reason else ''})")
    if echoed != control_id:
        raise UserError("the RIS acknowledged another message than the one that was sent")


def _field(acknowledgement: hl7.Message, number: int) -> str:
    segment = acknowledgement.segment("MSA")
    return str(segment[number]) if number < len(segment) else ""


@contextmanager
def _connected(settings: RisSettings) -> Iterator[socket.socket]:
    tls = settings.tls_context()
    try:
        with ExitStack() as stack:
            address = settings.host, settings.port
            connection = stack.enter_context(socket.create_connection(address, SECONDS_TO_CONNECT))
            if tls:
                connection = stack.enter_context(tls.wrap_socket(connection, server_hostname=settings.host))
            connection.settimeout(_SECONDS_OF_SILENCE)
            yield connection
    except (OSError, UnicodeError) as error:
        raise Unreachable(f"the RIS at {settings.host}:{settings.port} did not answer ({first_line(error)})") from error
