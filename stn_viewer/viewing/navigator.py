"""Which image and frame each pane shows. Paging changes nothing in the read."""

from enum import StrEnum
from functools import partial
from typing import Final, Literal

from psygnal import Signal

from engine.imaging.geometry import Plane
from stn_viewer.reading.finding import Finding
from stn_viewer.reading.measurement import Source
from stn_viewer.reading.outline_calipers import Line
from stn_viewer.reading.read import Patch
from stn_viewer.reading.sessions.measurer import Measurer
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.studies.records import ImageEntry, Picture
from stn_viewer.tasks import Task
from stn_viewer.viewing.frames import FrameCache
from stn_viewer.viewing.prior import PriorStudy

PRIOR: Final = "prior"
Slot = Plane | Literal["prior"]  # a pane


class Layout(StrEnum):
    ONE = "One"
    TWO = "Two"
    GRID = "Grid"


class ImageNavigator:
    changed = Signal()
    drawing_reverted = Signal()  # by undo or redo

    def __init__(self, session: ReadingSession) -> None:
        self.session, self.frames = session, FrameCache(session.station.loop)
        self.layout = self.pane_layout = Layout.TWO  # the second is what the grid gives way to
        self.prior: PriorStudy | None = None
        self.rulers: dict[Source, list[Line]] = {}  # they belong to no finding, and go when the study is closed
        self.is_playing = False
        self._paged: dict[Slot, Source] = {}  # what a pane shows in place of the finding's own view
        self._saved: dict[Plane, Source] = {}
        self._asked_for: set[Plane] = set()  # an empty pane takes up room only once it has been asked for
        self._in_prior = False
        self._study: object = None
        self._key, self._plane = session.key, session.active_plane
        self._loading_prior = Task(session.station.worker)
        self.frames.arrived.connect(self._announce)
        self.frames.problem.connect(self._say)
        session.changed.connect(self._follow_session)
        session.reverted.connect(self._show_reverted)

    @property
    def is_loading_prior(self) -> bool:
        return self._loading_prior.is_running

    @property
    def slot(self) -> Slot:
        """The pane that the keys act on."""
        return PRIOR if self.prior and self._in_prior else self.session.active_plane

    @property
    def open_slots(self) -> list[Slot]:
        """The panes that are on screen, in order."""
        active = self.session.active_plane
        if self.session.first_look:
            first: list[Slot] = [*self.session.first_look]
            return first[: 1 if self.pane_layout is Layout.ONE else None]
        if self.layout is Layout.GRID:
            return []
        if self.prior:
            return [PRIOR, active]
        if self.layout is Layout.ONE:
            return [active]
        return [plane for plane in Plane if plane is active or self.source(plane) or plane in self._asked_for]

    def images(self, slot: Slot | None = None) -> dict[int, ImageEntry]:
        study = self.prior if (slot or self.slot) == PRIOR else self.session.study
        return study.images if study else {}

    def frame_counts(self) -> list[list[int]]:
        """Of each image, for each study on screen. Files that are opening count too, so that nothing moves later."""
        today = [each.scan.frames for each in self.session.first_look.values()]
        today = today or [each.frames for each in self.images(self.session.active_plane).values()]
        return [today, [each.frames for each in self.images(PRIOR).values()]]

    def source(self, slot: Slot | None = None) -> Source | None:
        """What a pane shows; by default, the one that the keys act on."""
        slot = slot or self.slot
        source = self._paged.get(slot) or (self._saved.get(slot) if isinstance(slot, Plane) else None)
        return source if source and source[0] in self.images(slot) else None

    def entry(self, slot: Slot | None = None) -> ImageEntry | None:
        return self.images(slot)[source[0]] if (source := self.source(slot)) else None

    def position(self, slot: Slot) -> str:
        if not (source := self.source(slot)):
            return ""
        images = self.images(slot)
        text, frames = f"image {list(images).index(source[0]) + 1} of {len(images)}", images[source[0]].frames
        return f"{text}, frame {source[1] + 1} of {frames}" if frames > 1 else text

    def plane_shown(self, pane: Plane) -> Plane:
        """The pane's own plane, unless it has been paged to the finding's other view."""
        own, other = self._saved.get(pane), self._saved.get(pane.other)
        return pane.other if own and other and own != other == self.source(pane) else pane

    def unviewed(self) -> list[int]:
        study = self.session.study
        return [image_id for image_id in study.images if image_id not in study.viewed] if study else []

    def note_viewed(self, picture: Picture) -> None:
        """Once it has reached the screen. One that was paged past before it was decoded has not been looked at."""
        if picture.image_id in self.unviewed():
            self.session.note_viewed(picture.image_id)
            self.changed.emit()

    def set_rulers(self, source: Source, rulers: list[Line]) -> None:
        self.rulers[source] = rulers
        self.changed.emit()

    def activate(self, slot: Slot) -> None:
        self.is_playing, self._in_prior = False, slot == PRIOR
        self.session.activate(slot if isinstance(slot, Plane) else self.session.active_plane)

    def use_layout(self, layout: Layout) -> None:
        self.is_playing, self.layout = False, layout
        self.close_prior()
        if layout is not Layout.GRID:
            self.pane_layout = layout
        if layout is Layout.TWO:
            self._open_pane(self.session.active_plane.other)
        self.changed.emit()

    def show_image(self, image_id: int, frame: int | None = None) -> None:
        """By default, at the frame that the finding was drawn on."""
        if image_id in self.images():
            self.is_playing, slot = False, self.slot
            if isinstance(slot, Plane):
                views = [self._saved.get(slot), self._saved.get(slot.other)]
            else:
                views = [self.prior.view_of_lesion(plane) for plane in Plane if self.prior]
            drawn_on = next((view[1] for view in views if view and view[0] == image_id), 0)
            self._page((image_id, drawn_on if frame is None else frame))

    def reveal(self, image_id: int, frame: int | None = None) -> None:
        """Show one of the open study's images in a pane, whatever was on screen."""
        self.layout, self._in_prior = self.pane_layout, False
        self.show_image(image_id, frame)

    def step_image(self, places: int) -> None:
        if ids := list(self.images()):
            source = self.source() or self.source(self.session.active_plane.other)
            place = min(max(ids.index(source[0]) + places, 0), len(ids) - 1) if source else 0
            if not ((shown := self.source()) and shown[0] == ids[place]):
                self.show_image(ids[place])
            if 0 <= (following := place + places) < len(ids):
                self.frames.get("ahead", self.images()[ids[following]], 0, ahead=True)

    def show_frame(self, frame: int) -> None:
        if entry := self.entry():
            self._page((entry.image_id, frame % entry.frames))

    def step_frame(self, places: int) -> None:
        self.pause()
        if source := self.source():
            self.show_frame(source[1] + places)

    def toggle_playing(self) -> None:
        entry = self.entry()
        self.is_playing = not self.is_playing and bool(entry and entry.frames > 1 and self.frames.latest_of(entry))
        self.changed.emit()

    def pause(self) -> None:
        if self.is_playing:
            self.toggle_playing()

    def advance(self) -> None:
        """One tick of a playing loop. A slow decoder slows the loop, and skips nothing."""
        entry, source = self.entry(), self.source()
        if not (entry and source) or self.frames.failure(entry, source[1]):
            self.pause()
        elif self.frames.get(self.slot, entry, source[1]):
            self.show_frame(source[1] + 1)

    def back_to_finding(self) -> None:
        self.is_playing, self.layout = False, self.pane_layout
        self.close_prior()
        if not self._saved:
            self.changed.emit()
            return
        self._paged, self._asked_for, active = {}, set(), self.session.active_plane
        self.activate(active if active in self._saved else active.other)

    def adopt(self, pane: Plane) -> Source | None:
        """What a pane shows, made known to the study so that an edit may use it. None if it has not been seen yet."""
        self.pause()
        entry, source = self.entry(pane), self.source(pane)
        if not (entry and source and self.session.study and (decoded := self.frames.latest_of(entry))):
            return None
        self.session.study.pictures.setdefault(entry.image_id, decoded.picture)
        return None if self.frames.failure(entry, source[1]) else source

    def give(self, plane: Plane) -> None:
        """The active pane's image or frame becomes this view of the finding."""
        browsing = self.session.active_plane
        if not (source := self.adopt(browsing)):
            return
        self._paged.pop(browsing, None)
        self._paged.pop(plane, None)
        Measurer(self.session).set_image(plane, source)
        if plane.other not in self._saved and self.layout is Layout.TWO and not self.prior and len(self.images()) > 1:
            self._paged[plane.other] = source  # paging carries on in the pane that has no view yet
            self.activate(plane.other)
        self.changed.emit()

    def compare(self, study_id: int, finding: Finding | None = None) -> None:
        """Open another study of this patient beside the active pane, at that finding of it or at the selected one."""
        session = self.session
        others = session.study.other_studies if session.study else ()
        if not (summary := next((each for each in others if each.study_id == study_id), None)):
            self._say("That study is not one of this patient's.")
            return

        def show(images: dict[int, ImageEntry]) -> None:
            self.prior = PriorStudy(session, summary, images, (finding or session.finding).lesion)
            self.is_playing, self.layout = False, self.pane_layout
            self._paged.pop(PRIOR, None)
            self._follow_with_prior()
            self.changed.emit()

        self._loading_prior.start(partial(session.store.images, study_id), show, self._say)

    def close_prior(self) -> None:
        self._loading_prior.cancel()
        if self.prior:
            self.prior, self._in_prior, self.is_playing = None, False, False
            self._paged.pop(PRIOR, None)
            self.changed.emit()

    def _announce(self) -> None:
        self.changed.emit()

    def _say(self, message: str) -> None:
        self.session.problem.emit(message)

    def _page(self, source: Source) -> None:
        self._paged[self.slot] = source
        self.changed.emit()

    def _open_pane(self, plane: Plane) -> None:
        """A pane with no view starts at the image after the other pane's, which is often the other view."""
        if self.source(plane) or not (ids := list(self.images(plane))):
            return
        if not (other := self.source(plane.other)):
            self._paged[plane] = ids[0], 0
        elif len(ids) == 1:
            self._asked_for.add(plane)
        else:
            place = ids.index(other[0])
            self._paged[plane] = ids[place + 1 if place + 1 < len(ids) else place - 1], 0

    def _follow_with_prior(self) -> None:
        if self.prior and self.prior.images:
            drawn_on = self.prior.view_of_lesion(self.session.active_plane)
            self._paged[PRIOR] = drawn_on or self.source(PRIOR) or (next(iter(self.prior.images)), 0)

    def _follow_session(self) -> None:
        session, study = self.session, self.session.study
        opened = study and (study.study_id, study.is_second_read)
        saved = {plane: view.source for plane, view in session.saved_finding.views.items()}
        if opened != self._study:
            self._loading_prior.cancel()
            self.frames.forget_failures()
            self.prior, self.rulers, self._paged, self._saved = None, {}, {}, {}
        elif self.prior and study and self.prior.summary.study_id not in (s.study_id for s in study.other_studies):
            self.prior = None  # it has been moved to another patient

        selected = (opened, session.key) != (self._study, self._key)
        if selected:
            self._start_on_finding(saved)
        else:
            self._show_edited_views(saved)
        self._saved = saved
        self._open_pane(session.active_plane)
        if selected or session.active_plane is not self._plane:
            self.is_playing = self._in_prior = False
            self._follow_with_prior()
        self._study, self._key, self._plane = opened, session.key, session.active_plane
        self.changed.emit()

    def _show_reverted(self, patch: Patch) -> None:
        """Undo and redo bring the box or the calipers that they changed into sight."""
        session, now = self.session, self.session.saved_finding
        assert session.study
        undone, done = session.study.history.undone, session.study.history.done
        replaced = undone[-1].after if undone and undone[-1].before is patch else done[-1].before
        then = replaced.findings.get(session.key) or now
        redrawn = [
            plane
            for plane, view in now.views.items()
            if (view, now.calipers_on(plane)) != (then.views.get(plane), then.calipers_on(plane))
        ]
        for plane in redrawn:
            self._paged.pop(plane, None)
        if redrawn:
            self.layout = self.pane_layout
            self.activate(session.active_plane if session.active_plane in redrawn else redrawn[0])
            self.drawing_reverted.emit()

    def _start_on_finding(self, saved: dict[Plane, Source]) -> None:
        """One with no views starts on the image that was being looked at."""
        looking = self.source(self._plane)
        self._paged, self._asked_for = {slot: each for slot, each in self._paged.items() if slot == PRIOR}, set()
        if looking and not saved:
            self._paged[self.session.active_plane] = looking
        if self.prior:
            self.prior.lesion = self.session.finding.lesion

    def _show_edited_views(self, saved: dict[Plane, Source]) -> None:
        """After an edit or an undo of a view, each pane that has a view shows it."""
        for plane in Plane:
            if saved.get(plane) == self._saved.get(plane):
                continue
            if looking := None if plane in saved or plane.other in saved else self.source(plane):
                self._paged[plane] = looking  # its last view has gone, and the image stays where it was
            else:
                self._paged.pop(plane, None)
            if plane.other in saved and self._paged.get(plane.other) == saved.get(plane):
                self._paged.pop(plane.other, None)
