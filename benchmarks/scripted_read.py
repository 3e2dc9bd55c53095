"""A whole read of a synthetic patient through the real window, a step at a time."""

import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness import wait
from pydicom import dcmread
from pydicom.uid import generate_uid

from engine.data.phantom.files import write_phantoms
from engine.data.phantom.nodule import random_nodule
from engine.data.sample import View
from engine.imaging.geometry import Plane
from engine.tirads import Feature, Location
from stn_viewer.reading.box_editing import Grip
from stn_viewer.reading.sessions.editor import Editor
from stn_viewer.reading.sessions.measurer import Measurer
from stn_viewer.ui.reading.main_window import MainWindow

ANSWERS = dict(zip(Feature, ("solid", "hypoechoic", "wider_than_tall", "smooth", "macro"), strict=True))


class Patients:
    """One phantom's two views, under as many names as are asked for."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._views = (
            folder,
            write_phantoms(folder / "seed", [replace(random_nodule(1), width_mm=12, depth_mm=8)])[0].views,
        )

    def write(self, name: str) -> list[View]:
        written = [replace(view, image=self._folder / f"{name}-{view.plane}.dcm") for view in self._views]
        for source, view in zip(self._views, written, strict=True):
            image = dcmread(source.image)
            image.PatientID, image.PatientName = name, f"Patient^{name}"
            image.StudyInstanceUID = generate_uid(entropy_srcs=[name])
            image.save_as(view.image)
        return written


def steps(window: MainWindow, views: list[View], chance: random.Random) -> Iterator[tuple[str, Callable[[], object]]]:
    """One study, from its files to an amendment. Each step must be run before the next is asked for."""
    session, reporting = window.session, window.report.reporting
    editor, measurer = Editor(session), Measurer(session)

    def load() -> None:
        window.studies.open_paths([view.image for view in views])
        wait(lambda: not session.is_opening)

    def sign() -> None:
        review = reporting.review()
        assert review
        reporting.sign(review, review.to_confirm, "Seen again.")

    yield "importing", load
    for plane, view in zip(Plane, views, strict=True):
        yield "editing", partial(measurer.set_box, plane, replace(session.finding.views[plane], box=view.box))
    nudge = partial(measurer.nudge_box, Plane.TRANSVERSE, Grip.WHOLE, 1, 0)
    extras: list[list[Callable[[], object]]] = [[], [session.undo, session.redo], [nudge]]
    for feature, value in chance.sample(list(ANSWERS.items()), len(ANSWERS)):
        yield "editing", partial(editor.choose, feature, value)
        for extra in chance.choice(extras):
            yield "editing", extra
    yield "editing", partial(editor.set_location, chance.choice(list(Location)))
    yield "editing", measurer.confirm_estimates
    for length in range(1, 4):
        yield "editing", partial(reporting.type_section, "technique", "Fine"[:length])
    yield "signing", sign
    yield "signing", reporting.amend
    yield "editing", partial(editor.choose, Feature.MARGIN, "ill_defined")
    yield "signing", sign


def read_study(window: MainWindow, views: list[View], chance: random.Random) -> None:
    """With a suggestion on screen before it is signed."""
    session = window.session
    for doing, step in steps(window, views, chance):
        if doing == "signing":
            wait(lambda: session.suggester.is_current)
            assert session.suggester.suggestion, session.suggester.refusal
        step()
    assert session.study and len(session.study.versions) == 2
