"""Time the service from a 60-image study's last pushed image to its being ready, and then opening it."""

import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil
from pydicom import dcmread
from pynetdicom import AE, build_context

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scanner_study import made_up_study  # type: ignore[import-not-found, unused-ignore]

from stn_viewer.reading.store.reads import ReadingStore
from stn_viewer.studies.prepared import load_prepared
from stn_viewer.workspace.layout import RECEIVER_FILE
from stn_viewer.workspace.workspace import Workspace

IMAGES = 60
RECEIVER = '[listen]\naddress = "127.0.0.1"\nport = {}\nsenders = [{{ title = "SCANNER", host = "127.0.0.1" }}]'


def push(folder: Path, port: int) -> None:
    datasets = [dcmread(path) for path in folder.iterdir()]
    contexts = [build_context(datasets[0].SOPClassUID, datasets[0].file_meta.TransferSyntaxUID)]
    while not (association := AE("SCANNER").associate("127.0.0.1", port, contexts, "STNVIEWER")).is_established:
        time.sleep(0.5)
    assert {association.send_c_store(each).Status for each in datasets} == {0}
    association.release()


def wait_until_prepared(workspace: Workspace, study_id: int) -> None:
    while True:
        with workspace.transaction() as session:
            if load_prepared(session, study_id):
                return
        time.sleep(0.25)


def cpu_seconds(pid: int) -> float:
    process = psutil.Process(pid)
    return sum(sum(each.cpu_times()[:2]) for each in (process, *process.children(recursive=True)))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, closing(Workspace(Path(scratch, "home"))) as workspace:
        made_up_study(seed=1, nodules=1, lobes=False).write(first := Path(scratch, "first"))
        study = made_up_study(seed=2, nodules=3, twins=True, extra=IMAGES - 17)
        study.write(timed := Path(scratch, "timed"))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        (workspace.home / RECEIVER_FILE).write_text(RECEIVER.format(port))
        with subprocess.Popen(
            [sys.executable, "-m", "stn_viewer.admin", f"--home={workspace.home}", "serve"]
        ) as service:
            try:
                push(first, port)  # so that the model has loaded, as it has in a service that is in use
                wait_until_prepared(workspace, 1)
                used, began = cpu_seconds(service.pid), time.perf_counter()
                push(timed, port)
                pushed = time.perf_counter()
                wait_until_prepared(workspace, 2)
                ready, used = time.perf_counter(), cpu_seconds(service.pid) - used
            finally:
                service.kill()
        opening = time.perf_counter()
        ReadingStore(workspace).open(2)
        wait_until_prepared(workspace, 2)
        opened = time.perf_counter() - opening
    print(f"| What, for {len(study.screens)} synthetic images | Figure |\n|---|---|")
    print(f"| Pushing them | {pushed - began:.1f} s |")
    print(f"| From the last image to ready | {ready - pushed:.1f} s |")
    print(f"| The service's and the model's CPU time | {used:.1f} s |")
    print(f"| Loading the study and its proposals | {1000 * opened:.0f} ms |")


if __name__ == "__main__":
    main()
