"""The cancellable task, and child processes."""

import os
import subprocess
import sys
import threading
from contextlib import closing

import psutil
import pytest
from support import wait

from engine.errors import UserError
from engine.processes import Child, Progress
from stn_viewer.tasks import QueueLoop, Task, Worker


@pytest.mark.parametrize(("finish_started", "expected"), [(False, ["urgent", 3]), (True, [1, "urgent", 3])])
def test_only_the_newest_request_counts(finish_started, expected):
    loop, results, started, gate = QueueLoop(), [], threading.Event(), threading.Event()
    with closing(Worker(loop)) as worker:
        task = Task(worker, priority=1, finish_started=finish_started)
        task.start(lambda: started.set() or (gate.wait() and 1), results.append, results.append)
        started.wait()
        for number in (2, 3):
            task.start(lambda number=number: number, results.append, results.append)
        worker.run(lambda: "urgent", results.append, results.append)
        gate.set()
        loop.run_until(lambda: not task.is_running)
    assert results == expected


def test_a_failure_is_handed_back_in_words():
    def fail(error):
        raise error

    loop, causes = QueueLoop(), []
    with closing(Worker(loop)) as worker:
        for error in (UserError("it is locked"), KeyError("x")):
            worker.run(lambda error=error: fail(error), print, causes.append)
        loop.run_until(lambda: len(causes) == 2)
    assert causes == ["it is locked", "KeyError: 'x'"]


def test_a_child_reports_progress_as_data(tmp_path, monkeypatch):
    (tmp_path / "job.py").write_text(
        "import sys\nfrom engine.progress import progress\n"
        "progress('Counting', total=4).refresh(); print('half', file=sys.stderr)\n"
        "print(sys.argv[1]); sys.exit('error: no')"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    lines, reports = [], []
    child = Child("job", ["é"], on_line=lines.append, on_progress=reports.append)
    assert (child.wait(), child.errors, b"".join(lines).decode().strip()) == (1, ["no"], "é")
    assert (reports[0].text[:8], reports[0].percent, reports[-1]) == ("Counting", 0, Progress("half"))


def test_children_and_their_children_end_with_a_killed_parent(tmp_path, monkeypatch):
    (tmp_path / "busy.py").write_text(
        "import sys, time\nfrom engine import processes\n"
        "processes.start('busy', [sys.argv[1][1:]]) if sys.argv[1] else print(flush=True)\n"
        "while True: time.sleep(0.05)"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with subprocess.Popen(
        [sys.executable, "-m", "busy", "xx"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as top:
        top.stdout.readline()
        family = psutil.Process(top.pid).children(recursive=True)
        top.kill()
    assert len(family) == 2
    wait(lambda: all(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in family), 30)
