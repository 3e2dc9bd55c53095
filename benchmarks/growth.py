"""Each command as a whole process, on a small phantom and on one ten times as large."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from timing import milliseconds, python

from engine.data.phantom.files import write_phantoms
from engine.data.phantom.nodule import random_nodule
from engine.data.sample import Sample
from stn_viewer.reading.finding import Finding, FindingView
from stn_viewer.reading.sessions.editor import Editor
from stn_viewer.reading.sessions.measurer import Measurer
from stn_viewer.reading.sessions.reading import Place, ReadingSession
from stn_viewer.reporting.session import ReportSession
from stn_viewer.studies.intake import Intake
from stn_viewer.tasks import QueueLoop
from stn_viewer.workspace.workspace import Workspace
from stn_viewer.workstation import Workstation

SMALL = 8


def sign_all(home: Path, samples: list[Sample]) -> None:
    with closing(Workspace(home)) as workspace:
        session = ReadingSession(station := Workstation(home, lambda: workspace, loop := QueueLoop()))
        editor, measurer, reporting = Editor(session), Measurer(session), ReportSession(session)
        for sample in samples:
            study_id, views = Intake(workspace).views([view.image for view in sample.views])
            session.open_with(partial(Place, study_id, views))
            loop.run_until(lambda: not session.is_opening)
            for feature, value in sample.findings.known().items():
                editor.answer(feature, value)
            for view in sample.views:
                assert view.plane
                measurer.set_box(view.plane, FindingView(views[view.plane], 0, view.box))
            assert sample.size and sample.location
            editor.set("size", sizes=Finding().with_typed_sizes([sample.size]).sizes, location=sample.location)
            review = reporting.review()
            assert review and reporting.sign(review, review.to_confirm)
        station.close()


def timed_commands(folder: Path, count: int) -> Iterator[tuple[str, float]]:
    samples = write_phantoms(data := folder / "data", map(random_nodule, range(count)))
    images, admin = (
        [view.image for each in samples for view in each.views],
        ["stn_viewer.admin", "--home", folder / "home"],
    )
    commands: dict[str, list[object]] = {
        "Import, with thumbnails": [*admin, "import", *images],
        "`engine.predict`": ["engine.predict", "--data", data],
        "`engine.find`": ["engine.find", *images],
        "`engine.evaluate`": ["engine.evaluate", "--data", data, "--out", folder / "scores"],
        "Export reports as text, PDF and SR": [*admin, "export-reports", folder / "reports"],
        "Export labels": [*admin, "export-labels", folder / "labels"],
        "Verify": [*admin, "verify"],
        "Backup": [*admin, "backup", folder / "backup.zip"],
    }
    for name, command in commands.items():
        yield name, milliseconds(lambda: python("-m", *command))  # noqa: B023 - run at once
        if "import" in command:
            sign_all(folder / "home", samples)


def main() -> None:
    python("-m", "engine.prepare")
    python("-c", "import umap")  # its first import compiles for most of a minute
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (dict(timed_commands(Path(scratch, str(count)), count)) for count in (SMALL, 10 * SMALL))
    print(f"| Command | {SMALL} pairs | {10 * SMALL} pairs | Ratio |\n|---|---|---|---|")
    for name, time in small.items():
        print(f"| {name} | {time / 1000:.1f} s | {large[name] / 1000:.1f} s | {large[name] / time:.1f} |")


if __name__ == "__main__":
    main()
