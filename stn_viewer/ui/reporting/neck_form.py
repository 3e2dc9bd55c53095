"""The gland's pattern, the lobes' sizes, and the rest of the neck that needs no lesion of its own."""

from functools import partial

from PySide6.QtWidgets import QGridLayout, QWidget

from engine.tirads import Location
from engine.tirads.typed_sizes import sizes_text
from stn_viewer.reading.finding import Kind
from stn_viewer.reading.sessions.editor import Editor
from stn_viewer.reading.sessions.measurer import Measurer
from stn_viewer.reporting.session import ReportSession
from stn_viewer.reporting.settings import TEMPLATE_TITLES
from stn_viewer.reporting.wording import neck
from stn_viewer.ui.kit.fields import Choice, Field
from stn_viewer.ui.kit.widgets import button, column, label, row

TEMPLATE_KEYS = {key: f"Alt+{last}" for key, last in zip(TEMPLATE_TITLES, "NTG789", strict=True)}
NODES_KEYS = "Alt+0"
_LOBES = (Location.RIGHT, Location.LEFT, Location.ISTHMUS)
_CHOICES: dict[str, dict[object, str]] = {
    neck.RETROSTERNAL: {
        None: "Retrosternal?",
        "none": "Not retrosternal",
        "right": "Retrosternal: right",
        "left": "Retrosternal: left",
        "both": "Retrosternal: both",
    },
    neck.TRACHEA: {None: "Trachea?", "none": "Trachea central", "right": "Trachea to right", "left": "Trachea to left"},
}


class NeckForm(QWidget):
    def __init__(self, reporting: ReportSession) -> None:
        super().__init__()
        self._reporting, session = reporting, reporting.reading
        self.templates, templates = {}, QGridLayout()
        for index, (key, title) in enumerate(TEMPLATE_TITLES.items()):
            self.templates[key] = button(title, partial(self._toggle, key), "small", TEMPLATE_KEYS[key])
            templates.addWidget(self.templates[key], *divmod(index, 3))
        self.lobes, self._measure, lobes = {}, {}, QGridLayout()
        for index, place in enumerate(_LOBES):
            self.lobes[place] = Field("", partial(Measurer(session).type_lobe, place), session.leaving)
            measure = partial(Editor(session).add, Kind.LOBE, place)
            self._measure[place] = button("Measure", measure, "small", "Select it, to draw calipers on its images")
            for cell, widget in enumerate((label(place.phrase.capitalize()), self.lobes[place], self._measure[place])):
                lobes.addWidget(widget, index, cell)
        self.nodes = button("No suspicious node", self._survey_nodes, "small", NODES_KEYS)
        self.choices = {key: Choice(partial(self._choose, key)) for key in _CHOICES}
        for each in (*self.templates.values(), self.nodes):
            each.setCheckable(True)
        for grid in (templates, lobes):
            grid.setSpacing(4)
        (rest := QWidget()).setLayout(last := row(self.nodes, *self.choices.values(), spacing=4))
        for index in range(last.count()):
            last.setStretch(index, 1)
        self.setLayout(layout := column(spacing=4))
        layout.addLayout(templates)
        layout.addLayout(lobes)
        layout.addWidget(rest)

    def present(self) -> None:
        session = self._reporting.reading
        read, lobes, absent = session.read, neck.lobes_of(session.read), neck.absent_lobes(session.read)
        self.setEnabled(session.study is not None and session.can_edit)
        for key, each in self.templates.items():
            each.setChecked(key in neck.template_keys(read))
        for place, field in self.lobes.items():
            sizes = [each.size for each in lobes[place].typable_sizes] if place in lobes else []
            hint = "thickness, mm" if place is Location.ISTHMUS else "width x depth x length, mm"
            field.setPlaceholderText("removed" if place in absent else hint)
            field.present(sizes_text(sizes) if sizes and place not in absent else "")
            field.setEnabled(place not in absent)
            self._measure[place].setEnabled(place not in absent)
        self.nodes.setChecked(neck.NODES in read.neck.answers)
        for key, choice in self.choices.items():
            choice.present(_CHOICES[key], read.neck.answers.get(key))

    def _toggle(self, key: str) -> None:
        self._reporting.toggle_template(key)
        self.present()  # a refused click must not leave its button down

    def _survey_nodes(self) -> None:
        self._reporting.toggle_nodes_surveyed()
        self.present()

    def _choose(self, key: str, value: object) -> None:
        self._reporting.answer(key, str(value) if value else None)
        self.present()
