"""Each command as a whole process, on a small phantom and on one ten times as large."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from timing import milliseconds, python

from engine.data.phantom.files import write_phantoms
from engine.data.phantom.nodule import random_nodule
from engine.data.sample import Sample
from stn_viewer.workspace.workspace import Workspace

SMALL = 8


def sign_all(home: Path, samples: list[Sample]) -> None:
    with closing(Workspace(home)) as workspace:
        for sample in samples:
            study = workspace.open(workspace.intake.views([view.image for view in sample.views])[0])
            nodule = study.nodules[0]
            read = replace(nodule.read, findings=sample.findings, location=sample.location)
            for view in sample.views:
                assert view.plane
                read = read.with_box(view.plane, view.box)
            assert sample.size
            nodule.edit("read", read.with_typed_sizes([sample.size]))
            workspace.reports.sign(study)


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
