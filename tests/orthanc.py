"""A real Orthanc of the tests' own, reached on loopback."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from support import free_port, program

_WEB_PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")


@contextmanager
def running_orthanc(folder, port, move_port=None, web_port=None, **options):
    """With a `web_port`, it serves DICOMweb at /dicom-web, to the user "viewer" with the password "secret"."""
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
    if web_port:
        if not _WEB_PLUGIN.exists():
            program("orthanc-dicomweb")  # which is no program, so this skips, or fails in CI
        configuration |= {"HttpServerEnabled": True, "HttpPort": web_port, "Plugins": [str(_WEB_PLUGIN)]}
        configuration |= {"AuthenticationEnabled": True, "RegisteredUsers": {"viewer": "secret"}}
    (file := folder / "orthanc.json").write_text(json.dumps(configuration | options))
    with subprocess.Popen([program("Orthanc"), f"--logfile={folder / 'log'}", file]) as server:
        try:
            while not (listening(port) and listening(web_port or port)):
                assert server.poll() is None, (folder / "log").read_text()
                time.sleep(0.05)
            yield
        finally:
            server.kill()


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
