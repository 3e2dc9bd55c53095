"""The Features tab: the selected finding's answers, place and size."""

from functools import partial

from PySide6.QtWidgets import QGridLayout, QWidget

from engine.tirads import Feature, Location, volume_ml
from engine.tirads.lymph_nodes import NODE_LEVELS, NodeFeature
from engine.tirads.systems import Question
from stn_viewer.reading.finding import NODE_FEATURES, NODE_LEVEL, Finding, Kind, Presence
from stn_viewer.reading.sessions.editor import Editor
from stn_viewer.reading.sessions.measurer import Measurer
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.ui.kit.answer_keys import LOCATION_KEYS
from stn_viewer.ui.kit.feature_row import FeatureRow
from stn_viewer.ui.kit.fields import Choice, Field, NoteBox
from stn_viewer.ui.kit.widgets import Chip, button, column, label, row, sentence

_SIDES = {Location.RIGHT: "right", Location.ISTHMUS: "midline", Location.LEFT: "left"}
_VALUE_NAMES = {"sizes": "size", "transverse": "views", "longitudinal": "views", "location": "location", "note": "note"}


class FindingPanel(QWidget):
    def __init__(self, session: ReadingSession) -> None:
        super().__init__()
        self._session, editor = session, Editor(session)
        self.rows = {feature: FeatureRow(editor, feature) for feature in Feature}
        self._nodule = QWidget()
        self._nodule.setLayout(column(*self.rows.values(), spacing=7))
        self.node, self.place, self.questions = NodePanel(session), PlacePanel(session), QuestionsPanel(session)
        self.presence = Choice(lambda presence: editor.set_presence(Presence(str(presence))))
        self.note = NoteBox("Anything else about it, for the report", editor.set_note, session.leaving)
        self.authors = label(role="small", wrap=True)
        parts = self.presence, self._nodule, self.node, self.place, self.questions, self.authors, self.note
        self.setLayout(column(*parts, None, spacing=8))
        session.changed.connect(self._refresh)
        session.suggester.changed.connect(self._show_features)
        self._refresh()

    def _refresh(self) -> None:
        session, finding, study = self._session, self._session.finding, self._session.study
        seen = finding.presence is Presence.SEEN
        self.setEnabled(session.can_edit)
        self.presence.present({each: each.capitalize() for each in Presence}, finding.presence)
        self.presence.setVisible(not seen)
        self._nodule.setVisible(seen and finding.kind is Kind.NODULE)
        self.node.setVisible(seen and finding.kind is Kind.NODE)
        self.place.setVisible(seen)
        self.note.present(finding.note, (study and study.study_id, session.key))
        self.authors.setText(authors := self._authors())
        self.authors.setVisible(bool(authors))
        self._show_features()

    def _show_features(self) -> None:
        suggestion, features = Editor(self._session).suggestion, self._session.finding.features
        for feature, feature_row in self.rows.items():
            feature_row.present(
                features, suggestion.features[feature] if suggestion else None, suggestion.labels if suggestion else ""
            )

    def _authors(self) -> str:
        """Who entered each value, where anyone else has."""
        if not (study := self._session.study):
            return ""
        values: dict[str, dict[str, None]] = {}
        for name, author in study.history.authors(self._session.key).items():
            if name in _VALUE_NAMES or name in self._session.finding.descriptors:
                values.setdefault(author, {})[_VALUE_NAMES.get(name, name.replace("_", " "))] = None
        if values.keys() <= {self._session.station.workspace.user.name}:
            return ""
        return " ".join(f"Entered by {author}: {', '.join(names)}." for author, names in values.items())


class PlacePanel(QWidget):
    def __init__(self, session: ReadingSession) -> None:
        super().__init__()
        self._session, editor, measurer = session, Editor(session), Measurer(session)
        self.locations = {place: Chip(place.phrase.capitalize(), key) for place, key in LOCATION_KEYS.items()}
        for place, chip in self.locations.items():
            chip.clicked.connect(lambda _=False, place=place: editor.set_location(place))
        self.sizes = Field("width x depth x length [M]", measurer.type_sizes, session.leaving)
        self.note = label(role="small", wrap=True)
        self.confirm = button("Confirm box [N]", measurer.confirm_estimates, tip="Take the boxes' sides as the size")
        titles = label("Location", "heading"), label("Size, mm", "heading")
        for title in titles:
            title.setFixedWidth(72)
        places = row(titles[0], row(*self.locations.values(), spacing=3))
        self.setLayout(column(places, row(titles[1], self.sizes, self.confirm), self.note, spacing=5))
        session.changed.connect(self._refresh)
        session.dragged.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        finding, sizing = self._session.finding, self._session.sizing
        for place, chip in self.locations.items():
            chip.setText((place.phrase if finding.kind in (Kind.NODULE, Kind.LOBE) else _SIDES[place]).capitalize())
            chip.present(place is finding.location)
            chip.setEnabled(finding.kind is not Kind.LOBE)
        self.confirm.setEnabled(bool(sizing and sizing.estimates))
        self.sizes.present(" x ".join(str(each.size) for each in finding.typable_sizes))
        notes = _about_sizes(finding)
        if sizing and sizing.estimates:
            notes.append(f"estimate from the box: {', '.join(f'{e.axis} {e.size}' for e in sizing.estimates)}")
        elif sizing and sizing.unmeasured and self._session.can_edit:
            notes.append(f"still to measure or type: {', '.join(sizing.unmeasured)}")
        self.note.setText(" ".join(map(sentence, notes)))


def _about_sizes(finding: Finding) -> list[str]:
    if not (shown := finding.typable_sizes):
        notes = []
    else:
        sources = " and ".join(dict.fromkeys(each.source for each in shown))
        volume = f"; {volume_ml(finding.diameters):.2f} mL" if finding.diameters else ""
        notes = [f"{' x '.join(each.axis for each in shown)} ({sources}){volume}"]
    if others := [f"{each.axis} {each.size}" for each in finding.sizes if each not in shown]:
        notes.append(f"also {', '.join(others)}; the longest counts")
    return notes


class NodePanel(QWidget):
    def __init__(self, session: ReadingSession) -> None:
        super().__init__()
        self._session, editor = session, Editor(session)
        self.levels = {
            level: button(level, partial(editor.answer, NODE_LEVEL, level), "small", sentence(where))
            for level, where in NODE_LEVELS.items()
        }
        self.features = {
            each: button(each.replace("_", " ").capitalize(), partial(editor.toggle_node_feature, each))
            for each in NodeFeature
        }
        grid = QGridLayout()
        for place, each in enumerate(self.features.values()):
            grid.addWidget(each, *divmod(place, 2))
        for each in (*self.levels.values(), *self.features.values()):
            each.setCheckable(True)
        layout = column(label("Level", "heading"), row(*self.levels.values(), spacing=3), label("Features", "heading"))
        layout.addLayout(grid)
        self.setLayout(layout)
        session.changed.connect(self._refresh)

    def _refresh(self) -> None:
        descriptors = self._session.finding.descriptors
        for level, each in self.levels.items():
            each.setChecked(descriptors.get(NODE_LEVEL) == level)
        for feature, each in self.features.items():
            each.setChecked(feature in descriptors.get(NODE_FEATURES, "").split("+"))


class QuestionsPanel(QWidget):
    """What the site's risk system needs to know beyond the five features, where that would change its advice."""

    def __init__(self, session: ReadingSession) -> None:
        super().__init__()
        self._session = session
        self._rows: dict[Question, tuple[QWidget, Choice]] = {}
        self.setLayout(layout := column())
        self._layout = layout
        session.changed.connect(self._refresh)

    def choice(self, question: Question) -> Choice:
        if question not in self._rows:
            choice = Choice(lambda value: Editor(self._session).answer(question.key, str(value) if value else None))
            choice.setFixedWidth(90)
            (line := QWidget()).setLayout(layout := row(title := label(question.title, wrap=True), choice))
            layout.setStretchFactor(title, 1)
            self._layout.addWidget(line)
            self._rows[question] = line, choice
        return self._rows[question][1]

    def _refresh(self) -> None:
        asked = nodule.assessment.questions if (nodule := self._session.nodule) else ()
        for question in asked:
            options: dict[object, str] = {None: "Choose", **{each: each.capitalize() for each in question.choices}}
            self.choice(question).present(options, self._session.finding.descriptors.get(question.key))
        for question, (line, _) in self._rows.items():
            line.setVisible(question in asked)
        self.setVisible(bool(asked))
