"""Looking through the study's images and cine frames, which changes nothing until one is given to the nodule."""

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from engine.imaging.geometry import Plane
from stn_viewer.studies.records import ImageEntry
from stn_viewer.ui.reading.desk import Desk
from stn_viewer.ui.viewer.frames import Frames

Source = tuple[int, int]  # an image and a frame


class ImageNavigator(QObject):
    changed = Signal()

    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._desk = desk
        self.frames = Frames(self)
        self._previews: dict[Plane, Source] = {}
        self._read: object = None
        self._saved: dict[Plane, Source] = {}
        self._timer = QTimer(self, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._advance)
        self._playing_in = desk.active_plane
        self.frames.arrived.connect(self.changed)
        self.frames.problem.connect(desk.problem)
        desk.changed.connect(self._follow_desk)

    @property
    def is_playing(self) -> bool:
        return self._timer.isActive()

    def source(self, plane: Plane | None = None) -> Source | None:
        """What a pane shows; by default, the active one."""
        plane = plane or self._desk.active_plane
        return self._previews.get(plane) or self._saved.get(plane)

    def entry(self, plane: Plane | None = None) -> ImageEntry | None:
        source = self.source(plane)
        return self._desk.study.images[source[0]] if source and self._desk.study else None

    def show_image(self, image_id: int) -> None:
        self.pause()
        saved = self._saved.get(self._desk.active_plane)
        self._preview(saved if saved and saved[0] == image_id else (image_id, 0))

    def step_image(self, places: int) -> None:
        if self._desk.study:
            ids, source = list(self._desk.study.images), self.source() or self.source(self._desk.active_plane.other)
            self.show_image(ids[min(max(ids.index(source[0]) + places, 0), len(ids) - 1) if source else 0])

    def show_frame(self, frame: int) -> None:
        if entry := self.entry():
            self._preview((entry.image_id, frame % entry.frames))

    def step_frame(self, places: int) -> None:
        self.pause()
        if source := self.source():
            self.show_frame(source[1] + places)

    def toggle_playing(self) -> None:
        entry, source = self.entry(), self.source()
        if self.is_playing or not (entry and source and entry.frames > 1):
            self.pause()
        elif decoded := self.frames.latest_of(entry):
            self._playing_in = self._desk.active_plane
            self._timer.start(round(decoded[0].scan.frame_ms))
            self.changed.emit()

    def pause(self) -> None:
        if self.is_playing:
            self._timer.stop()
            self.changed.emit()

    def back_to_nodule(self) -> None:
        self.pause()
        self._previews = {plane: source for plane, source in self._previews.items() if plane not in self._saved}
        self.changed.emit()

    def adopt(self, plane: Plane) -> Source | None:
        """What a pane shows, made known to the study so that a read may use it. None if it has not been seen yet."""
        self.pause()
        entry, source = self.entry(plane), self.source(plane)
        if not (entry and source and self._desk.study and (decoded := self.frames.latest_of(entry))):
            return None
        self._desk.study.pictures.setdefault(entry.image_id, decoded[0])
        return None if self.frames.has_failed(entry, source[1]) else source

    def give(self, plane: Plane) -> None:
        """The active pane's image or frame becomes this plane of the nodule."""
        browsing = self._desk.active_plane
        if source := self.adopt(browsing):
            self._previews.pop(browsing, None)
            self._previews.pop(plane, None)
            self._desk.editor.set_image(plane, source)
            if plane.other not in self._saved and self._desk.can_edit:  # browsing carries on in the pane that is empty
                self._previews[plane.other] = source
                self._desk.activate(plane.other)
            self.changed.emit()

    def _advance(self) -> None:
        entry, source = self.entry(), self.source()
        if not (entry and source) or self.frames.has_failed(entry, source[1]):
            self.pause()
        elif self.frames.get(self._playing_in, entry, source[1]):  # a slow decoder slows the loop, and skips nothing
            self.show_frame(source[1] + 1)

    def _preview(self, source: Source) -> None:
        self._previews[self._desk.active_plane] = source
        self.changed.emit()

    def _follow_desk(self) -> None:
        study, opened = self._desk.study, self._desk.opened
        if not (study and opened):
            self.changed.emit()  # a first look may have come or gone
            return
        saved = {plane: view.source for plane, view in opened.read.views.items()}
        if opened is not self._read:
            self._timer.stop()
            self.frames.forget_failures()
            looking = self.source()
            start = looking if looking and looking[0] in study.images else (next(iter(study.images)), 0)
            self._read, self._previews = opened, {} if saved else {Plane.TRANSVERSE: start}
        else:  # an edit or an undo of a view shows itself
            self._previews = {
                plane: each for plane, each in self._previews.items() if saved.get(plane) == self._saved.get(plane)
            }
        if self._desk.active_plane is not self._playing_in:
            self._timer.stop()
        self._saved = saved
        self.changed.emit()
