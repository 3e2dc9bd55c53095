"""The site's risk system, letterhead, units and templates."""

from itertools import permutations

from PySide6.QtWidgets import QComboBox, QFormLayout, QLineEdit, QPlainTextEdit, QStackedWidget, QWidget

from engine.errors import UserError
from engine.tirads.growth import AXES
from engine.tirads.systems import SYSTEMS
from stn_viewer.reporting.session import ReportSession
from stn_viewer.reporting.settings import GLAND, TEMPLATE_TITLES, TEMPLATES, checked_settings
from stn_viewer.ui.kit.dialogs import Sheet
from stn_viewer.ui.kit.widgets import label, sentence

_TEMPLATE_FIELDS = {"findings": "Gland", "impression": "Impression", "if_clear": "If it has no lesion"}


class SettingsSheet(Sheet):
    def __init__(self, reporting: ReportSession, parent: QWidget) -> None:
        settings, body, problem = reporting.settings, QWidget(), label(role="danger", wrap=True)
        super().__init__(parent, "Report settings and templates", body, problem, action="Save", run=self._save)
        self._reporting, self.problem = reporting, problem
        self.system = _choice({key: system.name for key, system in SYSTEMS.items()}, settings.system)
        self.unit = _choice({"cm": "Centimetres", "mm": "Millimetres"}, settings.unit)
        self.axes = _choice(
            {" ".join(order): " x ".join(order) for order in permutations(AXES)}, " ".join(settings.axes)
        )
        self.letterhead = _lines(settings.letterhead, "The site's name, and then its address")
        self.technique = QLineEdit(settings.technique)
        self.template, pages = _choice(TEMPLATE_TITLES, "normal"), QStackedWidget()
        self.template.currentIndexChanged.connect(pages.setCurrentIndex)
        self.templates: dict[str, dict[str, QPlainTextEdit]] = {}
        for key in TEMPLATE_TITLES:
            self.templates[key] = {name: _lines(text) for name, text in settings.template(key)}
            pages.addWidget(page := QWidget())
            _form(page, {_TEMPLATE_FIELDS[name]: box for name, box in self.templates[key].items()})
        rows: dict[str, QWidget] = {
            "Risk system": self.system,
            "Sizes in reports": self.unit,
            "Order of axes in reports": self.axes,
            "Letterhead": self.letterhead,
            "Technique": self.technique,
            "Template": self.template,
        }
        form = _form(body, rows)
        form.addRow(pages)
        note = f"{GLAND} stands for “The thyroid”, or “The remaining thyroid”. Signed reports never change."
        form.addRow(label(note, "small", wrap=True))
        self.resize(640, self.sizeHint().height())

    def _save(self) -> bool:
        typed = {
            key: {name: box.toPlainText().strip() for name, box in boxes.items()}
            for key, boxes in self.templates.items()
        }
        values: dict[str, object] = {
            "system": self.system.currentData(),
            "unit": self.unit.currentData(),
            "axes": self.axes.currentData().split(),
            "letterhead": self.letterhead.toPlainText(),
            "technique": self.technique.text(),
            "templates": {key: texts for key, texts in typed.items() if texts != dict(TEMPLATES[key])},
        }
        try:
            self._reporting.save_settings(checked_settings(values))
        except UserError as error:
            self.problem.setText(sentence(str(error)))
            return False
        return True


def _choice(options: dict[str, str], current: str) -> QComboBox:
    box = QComboBox()
    for value, text in options.items():
        box.addItem(text, value)
    box.setCurrentIndex(list(options).index(current))
    return box


def _lines(text: str, hint: str = "") -> QPlainTextEdit:
    box = QPlainTextEdit(text, placeholderText=hint, tabChangesFocus=True)
    box.setFixedHeight(3 * box.fontMetrics().height() + 12)
    return box


def _form(page: QWidget, rows: dict[str, QWidget]) -> QFormLayout:
    form = QFormLayout(page)
    form.setContentsMargins(0, 0, 0, 0)
    for name, widget in rows.items():
        form.addRow(label(name), widget)
    return form
