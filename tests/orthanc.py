"""A real Orthanc of the tests' own, reached on loopback."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager

from support import free_port, program


@contextmanager
def running_orthanc(folder, port, move_port=None, **options):
    folder.mkdir(exist_ok=True)
    configuration = {
        "StorageDirectory": str(folder),
        "IndexDirectory": str(folder),
        "HttpServerEnabled": False,
        "DicomAet": "ARCHIVE",
        "DicomPort": port,
        "DicomCheckCalledAet": True,
        "DicomCheckModalityHost": True,
        "DicomAlwaysAllowEcho": False,
        "DicomAlwaysAllowStore": False,
        "DicomModalities": {"viewer": ["STNVIEWER", "127.0.0.1", move_port or free_port()]},
        "DefaultEncoding": "Utf8",
    }
    (file := folder / "orthanc.json").write_text(json.dumps(configuration | options))
    with subprocess.Popen([program("Orthanc"), f"--logfile={folder / 'log'}", file]) as server:
        try:
            while not _listening(port):
                assert server.poll() is None, (folder / "log").read_text()
                time.sleep(0.05)
            yield
        finally:
            server.kill()


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
