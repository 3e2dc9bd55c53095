"""Where the nodule is, and how large."""

from PySide6.QtWidgets import QWidget

from engine.tirads import volume_ml
from stn_viewer.reading.follow_up import diameters
from stn_viewer.reporting.wording import sources
from stn_viewer.ui.kit.answer_keys import LOCATION_KEYS
from stn_viewer.ui.kit.fields import Field
from stn_viewer.ui.kit.widgets import Chip, button, column, label, row, sentence
from stn_viewer.ui.reading.desk import Desk


class PlacePanel(QWidget):
    def __init__(self, desk: Desk) -> None:
        super().__init__()
        self._desk = desk
        self.locations = {place: Chip(place.phrase.capitalize(), key) for place, key in LOCATION_KEYS.items()}
        for place, chip in self.locations.items():
            chip.clicked.connect(lambda _=False, place=place: desk.editor.set_location(place))
        self.sizes = Field("width x depth x length [M]", desk.editor.type_sizes, desk.leaving)
        self.note = label(role="small", wrap=True)
        self.confirm = button("Confirm box [N]", desk.editor.confirm_estimates, tip="Take the boxes' sides as the size")
        titles = label("Location", "heading"), label("Size, mm", "heading")
        for title in titles:
            title.setFixedWidth(72)
        places = row(titles[0], row(*self.locations.values(), spacing=3))
        self.setLayout(column(places, row(titles[1], self.sizes, self.confirm), self.note, spacing=5))
        desk.changed.connect(self._refresh)
        desk.dragged.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        read, assessment = self._desk.read, self._desk.assessment
        self.setEnabled(self._desk.can_edit)
        for place, chip in self.locations.items():
            chip.present(place is read.location)
        self.confirm.setEnabled(bool(assessment.estimates))
        self.sizes.present(" x ".join(str(each.size) for each in read.sizes))
        notes = []
        if read.sizes:
            volume = f"; {volume_ml(three):.2f} mL" if (three := diameters(read)) else ""
            notes.append(f"{' x '.join(each.axis for each in read.sizes)}; {sources(read)}{volume}")
        if assessment.estimates:
            notes.append(
                f"estimate from the box: {', '.join(f'{each.axis} {each.size}' for each in assessment.estimates)}"
            )
        elif assessment.unmeasured and self._desk.can_edit:
            notes.append(f"still to measure or type: {', '.join(assessment.unmeasured)}")
        self.note.setText(" ".join(map(sentence, notes)))
