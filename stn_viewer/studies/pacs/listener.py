"""A DICOM port here that takes objects of any kind, from certain hosts only."""

import logging
import socket
import ssl
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pynetdicom import AE, _config, evt, sop_class
from pynetdicom.association import Association

from engine.errors import UserError, first_line
from stn_viewer.studies.pacs.settings import Secured

# pynetdicom would otherwise log queries and their answers.
_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False
logging.getLogger("pynetdicom").propagate = False
# Retired and private classes too, in whatever syntax the sender prefers.
_config.UNRESTRICTED_STORAGE_SERVICE = True

_MOST_ASSOCIATIONS = 20


def addresses_of(host: str) -> set[str]:
    try:
        return {str(each[4][0]) for each in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)}
    except (OSError, UnicodeError) as error:
        raise UserError(f"the host {host} is not known ({first_line(error)})") from error


def cut_off(association: Association) -> None:
    """End it even while its thread waits for the rest of a packet, which an abort cannot."""
    with suppress(OSError):
        if (wrapper := association.dul.socket) and wrapper.socket:
            socket.socket.shutdown(wrapper.socket, socket.SHUT_RDWR)


@contextmanager
def listening(
    address: tuple[str, int],
    title: str,
    security: Secured,
    hosts: Collection[str],
    store: Callable[[Any], int],
    heard: Callable[[Any], object] = bool,
) -> Iterator[None]:
    """`store` is given each C-STORE's event, and gives its status. `heard` is told of every packet."""

    def screen(event: Any) -> None:
        if event.address[0] not in hosts:
            cut_off(event.assoc)

    entity = AE(title)
    entity.require_called_aet, entity.maximum_associations = True, _MOST_ASSOCIATIONS
    entity.add_supported_context(sop_class.Verification)
    handlers: list[Any] = [(evt.EVT_CONN_OPEN, screen), (evt.EVT_C_STORE, store), (evt.EVT_DATA_RECV, heard)]
    tls = security.tls_context(ssl.Purpose.CLIENT_AUTH)
    try:
        entity.start_server(address, block=False, ssl_context=tls, evt_handlers=handlers)
    except OSError as error:
        raise UserError(f"port {address[1]} cannot be opened here ({error.strerror})") from error
    try:
        yield
    finally:
        for association in entity.active_associations:
            cut_off(association)
        entity.shutdown()
