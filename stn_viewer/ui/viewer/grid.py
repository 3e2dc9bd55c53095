"""A page of the study's images at once. A click opens one in a pane."""

from functools import partial

from PySide6.QtWidgets import QGridLayout, QWidget

from stn_viewer.studies.records import ImageEntry, Picture
from stn_viewer.ui.viewer.study_panes import StudyPane
from stn_viewer.viewing.marks import image_uses, references
from stn_viewer.viewing.navigator import ImageNavigator

_LEGIBLE = 0.5  # an image that is shown at less than half its size has not been looked at
_WIDTH_FOR_THREE = 1500  # columns


class Tile(StudyPane):
    def __init__(self, navigator: ImageNavigator) -> None:
        super().__init__(navigator)
        self.entry: ImageEntry | None = None
        self.hint.hide()

    def present(self, entry: ImageEntry | None, number: int, use: str) -> None:
        self.clear()
        self.entry, study = entry, self._session.study
        self.title.setText(str(number) if entry else "")
        if not (entry and study):
            self.detail.setText("")
            self.show_notice("")
            return
        views = (view for each in study.read.findings.values() for view in each.views.values())
        frame = next((view.frame for view in views if view.image_id == entry.image_id), 0)
        self._load(self, entry, frame, study.read.calibrations)
        self.canvas.references = references(study, study.read.findings.values(), self.source) if self.source else []
        notes = (
            use,
            f"loop of {entry.frames}" if entry.frames > 1 else "",
            "arrived after signing" if entry.image_id in study.late_images else "",
            "" if entry.image_id in study.viewed else "not looked at",
        )
        self.detail.setText(" · ".join(filter(None, notes)))
        self.set_active(entry == self._navigator.entry())
        self._finish()

    def _note_viewed(self, picture: Picture | None) -> None:
        if self.canvas.screen_px_per_px * self.devicePixelRatio() >= _LEGIBLE:
            super()._note_viewed(picture)


class Grid(QWidget):
    def __init__(self, navigator: ImageNavigator) -> None:
        super().__init__()
        self._navigator, self._grid = navigator, QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(4)
        self.tiles: list[Tile] = []

    def refresh(self) -> None:
        """The page is the one that holds the active pane's image, so the keys and the filmstrip turn it too."""
        navigator, study = self._navigator, self._navigator.session.study
        self._make_tiles(3 if self.width() >= _WIDTH_FOR_THREE else 2)
        entries, current = list(navigator.images().values()), navigator.entry()
        first = entries.index(current) // len(self.tiles) * len(self.tiles) if current else 0
        uses = image_uses(study, study.read.findings.values()) if study else {}
        for place, tile in enumerate(self.tiles, first):
            entry = entries[place] if place < len(entries) else None
            tile.present(entry, place + 1, uses.get(entry.image_id, "") if entry else "")

    def _make_tiles(self, columns: int) -> None:
        if len(self.tiles) == 2 * columns:
            return
        for tile in self.tiles:
            self._grid.removeWidget(tile)
            tile.deleteLater()
        self.tiles = [Tile(self._navigator) for _ in range(2 * columns)]
        for place, tile in enumerate(self.tiles):
            self._grid.addWidget(tile, *divmod(place, columns))
            tile.pressed.connect(partial(self._open, tile))
            tile.canvas.paged.connect(lambda pages, _: self._navigator.step_image(pages * len(self.tiles)))
        for index in range(3):
            self._grid.setColumnStretch(index, index < columns)
            self._grid.setRowStretch(index, index < 2)

    def _open(self, tile: Tile) -> None:
        if tile.entry:
            self._navigator.reveal(tile.entry.image_id, tile.source[1] if tile.source else None)
