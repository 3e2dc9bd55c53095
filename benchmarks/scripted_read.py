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
from stn_viewer.reading.read import ReadView
from stn_viewer.ui.kit.dialogs import Sheet
from stn_viewer.ui.reading.main_window import MainWindow
from stn_viewer.reading.box_editing import Grip

ANSWERS = dict(zip(Feature, ("solid", "hypoechoic", "wider_than_tall", "smooth", "macro"), strict=True))


class Patients:
    """One phantom's two views, under as many names as are asked for."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._views = folder, write_phantoms(folder / "seed", [random_nodule(1)])[0].views

    def write(self, name: str) -> list[View]:
        written = [replace(view, image=self._folder / f"{name}-{view.plane}.dcm") for view in self._views]
        for source, view in zip(self._views, written, strict=True):
            image = dcmread(source.image)
            image.PatientID, image.PatientName = name, f"Patient^{name}"
            image.StudyInstanceUID = generate_uid(entropy_srcs=[name])
            image.save_as(view.image)
        return written


def steps(window: MainWindow, views: list[View], chance: random.Random) -> Iterator[tuple[str, Callable[[], object]]]:
    """One study, from its files to an addendum. Each step must be run before the next is asked for."""
    desk, editor, before = window.desk, window.desk.editor, window.desk.study

    def load() -> None:
        window.importer.open_paths([view.image for view in views])
        wait(lambda: desk.study is not before)

    def sign() -> None:
        window.reporter.sign()
        next(each for each in window.findChildren(Sheet) if each.isVisible()).confirm.click()

    yield "importing", load
    study = desk.study
    assert study
    for plane, view in zip(Plane, views, strict=True):
        yield "editing", partial(editor.set_box, plane, ReadView(desk.read.views[plane].image_id, 0, view.box))
    nudge = partial(editor.nudge_box, Grip.WHOLE, 1, 0)
    extras: list[list[Callable[[], object]]] = [[], [editor.undo, editor.redo], [nudge]]
    for feature, value in chance.sample(list(ANSWERS.items()), len(ANSWERS)):
        yield "editing", partial(editor.choose, feature, value)
        for extra in chance.choice(extras):
            yield "editing", extra
    yield "editing", partial(editor.set_location, chance.choice(list(Location)))
    yield "editing", partial(editor.type_sizes, "12 x 8 x 14")
    for length in range(1, 4):
        yield "editing", partial(window.reporter.set_note, "gland", "Fine"[:length])
    yield "signing", sign
    yield "signing", partial(desk.save, partial(desk.workspace.reports.add_addendum, study, "Seen again."))


def read_study(window: MainWindow, views: list[View], chance: random.Random) -> None:
    """With a suggestion on screen before it is signed."""
    desk = window.desk
    for doing, step in steps(window, views, chance):
        if doing == "signing" and not desk.is_signed:
            wait(lambda: desk.suggester.is_current)
            assert desk.suggester.suggestion, desk.suggester.refusal
        step()
    assert desk.study and desk.study.addenda
