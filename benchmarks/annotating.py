"""The annotators' window's longest stall while it imports, while cases are reviewed, and while a model trains too."""

import tempfile
from dataclasses import replace
from pathlib import Path

from harness import Heartbeat, open_window, wait
from label_loop import review
from PySide6.QtTest import QTest
from timing import table_row

from engine.data.phantom.files import write_phantoms
from engine.data.phantom.nodule import random_nodule
from engine.data.table import write_table
from engine.tirads import Findings

NODULES, REVIEWED = 80, 30


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, open_window(Path(folder, "home")) as reading:
        samples = write_phantoms(Path(folder, "phantom"), map(random_nodule, range(NODULES)))
        # One answer a case is left to give.
        unfinished = (replace(each, findings=replace(each.findings, margin=None), level=None) for each in samples)
        write_table(table := Path(folder, "labels.csv"), unfinished)
        truth: dict[str, Findings] = {each.id: each.findings for each in samples}
        window, results = reading.annotate(), list[object]()
        QTest.qWait(500)

        def run(*arguments: str) -> None:
            window.jobs.run(arguments[0], list(arguments), results.append)

        def stall_until_done() -> str:
            heartbeat, before = Heartbeat(), len(results)
            wait(lambda: not window.jobs.is_running)
            assert len(results) > before, window.banner.message.text()
            return f"{heartbeat.longest_stall_ms:.0f} ms"

        def stall_reviewing() -> str:
            return f"{review(window, truth, REVIEWED)['longest_stall_ms']:.0f} ms"

        print("| While | Longest stall |\n|---|---|")
        run("import", str(table))
        table_row("Importing labels", stall_until_done())
        run("freeze", "--percent=25")
        stall_until_done()
        table_row("Reviewing", stall_reviewing())
        run("update-model", "--preset=quick")
        wait(lambda: window.jobs.progress.text.startswith("Training on") or not window.jobs.is_running)
        table_row("Reviewing, as a model trains", stall_reviewing())
        assert window.jobs.is_running
        table_row("The rest of training, and comparing", stall_until_done())


if __name__ == "__main__":
    main()
