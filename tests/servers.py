"""Servers of the tests' own, on loopback: a PACS that behaves as it is told, a slow link, and python-hl7's receiver."""

import asyncio
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress

from hl7.mllp import start_hl7_server
from pynetdicom import AE, build_context, sop_class
from support import program

from stn_viewer.studies.pacs.settings import PacsSettings


def settings_for(port, **others):
    return PacsSettings(**{"host": "127.0.0.1", "port": port, "their_title": "ARCHIVE"} | others)


def web_settings(port, **others):
    return PacsSettings(
        **{"url": f"http://127.0.0.1:{port}/dicom-web", "user": "viewer", "password": "secret"} | others
    )


def certificate(folder, name):
    """Its file, and its key's."""
    request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -subj /CN={name}"
    files = str(folder / f"{name}.pem"), str(folder / f"{name}.key")
    options = "-addext", "subjectAltName=IP:127.0.0.1", "-out", files[0], "-keyout", files[1]
    subprocess.run([program("openssl"), *request.split(), *options], check=True, capture_output=True)
    return files


def push(port, datasets, title="STNVIEWER", to="ARCHIVE", bind=("127.0.0.1", 0)):
    """Each in its own syntax. Gives their statuses, which are None where nothing answered."""
    pairs = {(each.SOPClassUID, each.file_meta.TransferSyntaxUID) for each in datasets}
    contexts = [build_context(*pair) for pair in pairs]
    association, found = AE(title).associate("127.0.0.1", port, contexts, to, bind_address=bind), []
    with suppress(RuntimeError):
        for each in datasets:
            found.append(association.send_c_store(each).get("Status"))
    association.release()
    return found + [None] * (len(datasets) - len(found))


@contextmanager
def mock_pacs(*handlers):
    """Gives its port."""
    entity = AE("ARCHIVE")
    for service in ("Find", "Get", "Move"):
        entity.add_supported_context(getattr(sop_class, f"StudyRootQueryRetrieveInformationModel{service}"))
    try:
        yield entity.start_server(("127.0.0.1", 0), block=False, evt_handlers=list(handlers)).server_address[1]
    finally:
        entity.shutdown()


@contextmanager
def slow_link(port, pause, stall_after):
    """One connection to that port. Answers come 16 kB at a time, and stop for good after so many bytes."""

    def pump(source, target, pause, left):
        with suppress(OSError):
            while left > 0 and (block := source.recv(min(2**14, left))):
                target.sendall(block)
                left -= len(block)
                time.sleep(pause)

    def serve():
        with door.accept()[0] as near, socket.create_connection(("127.0.0.1", port)) as far:
            threading.Thread(target=pump, args=(far, near, pause, stall_after), daemon=True).start()
            pump(near, far, 0, 2**30)
            far.shutdown(socket.SHUT_RDWR)

    with socket.create_server(("127.0.0.1", 0)) as door:
        threading.Thread(target=serve, daemon=True).start()
        yield door.getsockname()[1]


class Ris:
    """`answer` makes the acknowledgement of each message."""

    def __init__(self):
        self.messages, self.answer = [], lambda message: message.create_ack()

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        starting = start_hl7_server(self._receive, "127.0.0.1", 0, encoding="utf-8", limit=2**24)
        self._server = self._loop.run_until_complete(starting)
        self.port = self._server.sockets[0].getsockname()[1]
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._server.close()
        self._loop.close()

    async def _receive(self, reader, writer):
        with suppress(asyncio.IncompleteReadError):
            self.messages.append(message := await reader.readmessage())
            if answer := self.answer(message):
                writer.writemessage(answer)
                await writer.drain()
        writer.close()
