"""One feature: the user's answer, with the model's suggestion beside it."""

from functools import partial

from PySide6.QtWidgets import QGridLayout, QWidget

from engine.inference.suggestion import FeatureSuggestion
from engine.tirads import DESCRIPTORS, Feature, Findings, counts_other_features, meanings, parts
from stn_viewer.reading.trust import reliability_text
from stn_viewer.ui.kit.answer_keys import ACCEPT_KEYS, CHOICE_KEYS, FEATURE_TITLES, answer_name
from stn_viewer.ui.kit.commands import Answering
from stn_viewer.ui.kit.widgets import Chip, ElidedLabel, button, column, label, percent, points_text, row

_CHIPS_ACROSS = 3


class FeatureRow(QWidget):
    def __init__(self, editor: Answering, feature: Feature) -> None:
        super().__init__()
        self._feature = feature
        self.points = label(role="reader")
        self.trust = ElidedLabel("small")
        self.accept = button(f"Accept [{ACCEPT_KEYS[feature]}]", partial(editor.accept, feature), "accept")
        self.clear = button("×", partial(editor.clear, feature), "flat", "Clear this answer")
        self.chips: dict[str, Chip] = {}
        grid = QGridLayout()
        grid.setSpacing(3)
        for place, (value, key) in enumerate(CHOICE_KEYS[feature].items()):
            self.chips[value] = chip = Chip(answer_name(value), key, f"+{DESCRIPTORS[feature][value].points}")
            chip.clicked.connect(lambda _=False, value=value: editor.choose(feature, value))
            grid.addWidget(chip, *divmod(place, _CHIPS_ACROSS))
        for place in range(_CHIPS_ACROSS):
            grid.setColumnStretch(place, 1)
        title = label(FEATURE_TITLES[feature], "heading")
        layout = column(row(title, self.points, self.clear, None, self.trust, self.accept), spacing=3)
        layout.addLayout(grid)
        self.setLayout(layout)

    def present(self, findings: Findings, suggested: FeatureSuggestion | None, labels: str = "") -> None:
        feature = self._feature
        answer = findings[feature]
        if feature is not Feature.COMPOSITION and not counts_other_features(findings.composition):
            self.points.setText("not counted")
        else:
            self.points.setText(points_text(DESCRIPTORS[feature][answer].points) if answer else "")
        self.clear.setVisible(answer is not None)
        self.accept.setEnabled(bool(suggested and suggested.value and suggested.descriptor != answer))
        self._present_trust(suggested, labels)
        answered = {part for meaning in meanings(feature, answer) for part in parts(meaning)} if answer else set()
        for value, chip in self.chips.items():
            chosen = value in answered
            if suggested is None:
                chip.present(chosen)
                continue
            # A merged class stands behind each of its members.
            name = next((n for n in suggested.probabilities if value in DESCRIPTORS[feature][n].covers), value)
            probability = suggested.probabilities.get(name)
            is_suggested = name in parts(suggested.descriptor or "")
            if suggested.source == "box":
                chip.present(chosen, is_suggested, verdict="measured" if is_suggested else "")
            elif probability is None:
                chip.present(chosen, verdict="not assessed")
            else:
                chip.present(
                    chosen, is_suggested, probability, ("" if name == value else "either ") + percent(probability)
                )

    def _present_trust(self, suggested: FeatureSuggestion | None, labels: str) -> None:
        if measured := suggested and suggested.reliability:
            # Agreement with another model must not pass for agreement with radiologists.
            words = "with model labels" if "model-labelled" in labels else f"{measured.word} agreement"
            self.trust.setText(f"κ {measured.kappa:.2f}, {words}")
            self.trust.setToolTip(reliability_text(measured, labels))
        else:
            self.trust.setText(suggested.note if suggested else "")
            self.trust.setToolTip(self.trust.text())
