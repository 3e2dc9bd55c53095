"""The preview of an import, where the user matches its columns and answers what the file leaves open."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import islice

from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QCheckBox, QFormLayout, QLineEdit, QWidget

from engine.data.layout import MAPPABLE, NODULE, BoxFormat, Unit
from engine.data.outcome import Outcome
from engine.data.preview import Preview, Question
from engine.tirads import DESCRIPTORS, Level, Location
from engine.tirads.spelling import Numbers
from stn_viewer.labelling.sessions.importing import ImportDraft, Importer
from stn_viewer.reporting.qt_images import as_qimage
from stn_viewer.ui.kit.dialogs import Sheet, text_box
from stn_viewer.ui.kit.fields import Choice
from stn_viewer.ui.kit.widgets import ElidedLabel, column, label, row, scrolling, sentence, set_plain_tip, set_role
from stn_viewer.ui.labelling.tables import TextTable
from stn_viewer.wording import counted

_ROWS_SHOWN, _MOST_WORDS, _MOST_LINES = 4, 20, 200
_COLUMNS: dict[object, str] = {None: "Keep as my own"} | {name: name for name in MAPPABLE}
_ASKED: dict[Question, tuple[str, dict[object, str]]] = {
    Question.NUMBERS: (
        "Numbers in the features are",
        {Numbers.POINTS: "ACR points", Numbers.CODES: "The CMCNet paper's codes"},
    ),
    Question.UNIT: ("Sizes are in", {Unit.MM: "Millimetres", Unit.CM: "Centimetres"}),
    Question.BOXES: (
        "A box is",
        {
            BoxFormat.CORNERS: "Left, top, right, bottom",
            BoxFormat.XYWH: "Left, top, width, height",
            BoxFormat.CENTRE: "Centre, width, height",
            BoxFormat.YOLO: "Centre, width, height, as fractions",
        },
    ),
}
_CLASSES: dict[object, str] = {None: "Not a nodule", NODULE: "A nodule"} | {
    each.value: f"A {each} nodule" for each in Outcome
}
_OUR_WORDS: dict[str, Iterable[str]] = {
    **{str(name): values for name, values in DESCRIPTORS.items()},
    "location": Location,
    "level": Level,
    "outcome": Outcome,
}


class ImportSheet(Sheet):
    def __init__(self, parent: QWidget, importer: Importer, draft: ImportDraft) -> None:
        self.draft = draft
        self.summary, self.blocker = ElidedLabel("heading"), ElidedLabel("danger")
        self.labeller, self.model_labelled = QLineEdit(draft.labeller), QCheckBox("A model gave these labels")
        self.table, self.lines, self._form = TextTable(stretched=False), text_box(), QWidget()
        self.table.setFixedHeight((_ROWS_SHOWN + 3) * self.table.verticalHeader().defaultSectionSize() + 4)
        self.columns: dict[str, Choice] = {}  # by heading
        self.questions: dict[str, Choice] = {}  # by the text beside each
        self._thumbnails, self._scroller = QWidget(), scrolling()
        self._thumbnails.setLayout(row())
        (whose := QWidget()).setLayout(row(label("Whose labels"), self.labeller, self.model_labelled))
        (lower := QWidget()).setLayout(halves := row(self._scroller, self.lines))
        for half in range(2):
            halves.setStretch(half, 1)
        body = self.summary, whose, self.table, self._thumbnails, lower, self.blocker
        super().__init__(parent, "Import", *body, action="Import", run=partial(importer.run, draft))
        self.resize(min(1120, parent.width() - 40), min(660, parent.height() - 20))
        self.labeller.textEdited.connect(draft.set_labeller)
        self.model_labelled.toggled.connect(lambda checked: setattr(draft, "model_labelled", checked))
        self.finished.connect(lambda _: draft.close())
        draft.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        draft, found = self.draft, self.draft.looked.preview
        self.confirm.setEnabled(not draft.why_not_ready)
        self.blocker.setText(draft.why_not_ready if draft.is_looking else sentence(draft.why_not_ready))
        set_role(self.blocker, "muted" if draft.is_looking else "danger")
        self.summary.setText(f"{draft.path.name}: {_summary(found)}" if found.kind else draft.path.name)
        if draft.is_looking:
            return
        self._show_columns(found)
        self._show_questions(found)
        self._show_thumbnails()
        own = [f"Kept as your own columns: {', '.join(found.ignored)}"] if found.ignored else []
        faults = [f"Left out: {fault}" for fault in found.faults] if not found.questions else []
        lines = (line.replace(f"{draft.path}: ", "") for line in (*own, *found.notes, *faults))
        self.lines.setPlaceholderText("Nothing is left out.")
        self.lines.setPlainText("\n".join(islice(lines, _MOST_LINES)))

    def _show_columns(self, found: Preview) -> None:
        self.table.setVisible(bool(found.first_rows))
        if list(self.columns) != list(dict.fromkeys(found.headings)):
            self.table.fill(
                found.headings, [[], *(cells[: len(found.headings)] for cells in found.first_rows[:_ROWS_SHOWN])]
            )
            self.table.horizontalHeader().setMinimumSectionSize(130)
            self.columns = {heading: Choice(partial(self._match, heading)) for heading in found.headings}
            for heading, choice in self.columns.items():
                self.table.setCellWidget(0, found.headings.index(heading), choice)
        for heading, choice in self.columns.items():
            ours = self.draft.column_of(heading)
            choice.present(_COLUMNS | ({ours: ours} if ours else {}), ours)

    def _match(self, heading: str, ours: object) -> None:
        self.draft.match(heading, str(ours) if ours else None)

    def _show_questions(self, found: Preview) -> None:
        draft, layout, page = self.draft, self.draft.layout, QWidget()
        form, self.questions = QFormLayout(page), {}

        def ask(
            text: str,
            options: Mapping[object, str],
            current: object,
            chosen: Callable[[object], object],
            is_open: bool = False,
        ) -> None:
            self.questions[text] = choice = Choice(chosen)
            choice.present({**({"": "Choose…"} if current not in options else {}), **options}, current)
            form.addRow(
                title := label(text if len(text) < 50 else f"{text[:48]}…", "danger" if is_open else ""), choice
            )
            set_plain_tip(title, text)

        assumed = {
            Question.NUMBERS: layout.numbers,
            Question.UNIT: layout.unit or found.unit,
            Question.BOXES: layout.boxes or found.boxes,
        }
        for question, (text, options) in _ASKED.items():
            if (is_open := question in found.questions) or assumed[question]:
                ask(text, options, None if is_open else assumed[question], partial(self._say, question), is_open)
        if (is_open := Question.CLASSES in found.questions) or layout.classes:
            for name, count in found.classes.most_common(_MOST_WORDS):
                ask(
                    f"“{name}”, {counted(count, 'mark')}",
                    _CLASSES,
                    layout.classes.get(name),
                    partial(self._class, name),
                    is_open,
                )
        unread = [(name, word) for name, words in (*layout.values.items(), *found.unread.items()) for word in words]
        for name, word in islice((each for each in dict.fromkeys(unread) if each[0] in _OUR_WORDS), _MOST_WORDS):
            ours: dict[object, str] = {str(each): str(each).replace("_", " ") for each in _OUR_WORDS[name]}
            meaning = layout.values.get(name, {}).get(word)
            if Question.NUMBERS not in found.questions:
                ask(f"“{word}” in {name} means", ours, meaning, partial(self._translate, name, word), not meaning)
        if draft.looked.overlap:
            form.addRow(label(sentence(draft.looked.overlap), "muted", wrap=True))
            same = draft.looked.looks_same if draft.same_ids is None else draft.same_ids
            ask(
                "Those rows are",
                {True: "The same nodules", False: "Different nodules"},
                same,
                partial(setattr, draft, "same_ids"),
            )
        if old := self._scroller.takeWidget():
            old.deleteLater()
        self._scroller.setWidget(page)
        self._scroller.setVisible(form.rowCount() > 0)

    def _say(self, question: Question, answer: object) -> None:
        self.draft.say(**{question.value: answer or None})

    def _class(self, name: str, meaning: object) -> None:
        others = {each: own for each, own in self.draft.layout.classes.items() if each != name}
        self.draft.say(classes=others | ({name: meaning} if meaning else {}))

    def _translate(self, name: str, word: str, ours: object) -> None:
        if ours:
            self.draft.translate(name, word, str(ours))

    def _show_thumbnails(self) -> None:
        layout = self._thumbnails.layout()
        assert layout
        for old in self._thumbnails.findChildren(QWidget):
            old.hide()
            old.deleteLater()
        for name, image in self.draft.looked.thumbnails:
            picture, caption, holder = label(), ElidedLabel("small"), QWidget()
            picture.setPixmap(QPixmap.fromImage(as_qimage(image)))
            caption.setText(name)
            holder.setLayout(column(picture, caption, spacing=2))
            layout.addWidget(holder)
        self._thumbnails.setVisible(bool(self.draft.looked.thumbnails))


def _summary(found: Preview) -> str:
    samples = found.dataset.samples
    counts = {
        "with images": sum(bool(each.views) for each in samples),
        "boxed": sum(any(view.box for view in each.views) for each in samples),
        "outlined": sum(any(view.outline for view in each.views) for each in samples),
        "described": sum(bool(each.labels) for each in samples),
        "with an outcome": sum(bool(each.outcome) for each in samples),
        "left out": len(found.faults),
    }
    details = "".join(f", {count:,} {what}" for what, count in counts.items() if count)
    return found.kind if found.questions else f"{found.kind}, {counted(len(samples), 'case')}{details}"


def offer_undo(parent: QWidget, past: dict[int, str], undo: Callable[[int], object]) -> None:
    if not past:
        Sheet(parent, "Undo an import", label("There is no import to undo.")).open()
        return
    choice = Choice(bool)
    choice.present({number: line for number, line in past.items()}, next(iter(past)))  # noqa: C416
    notice = label(
        "Its labels go, and so do the cases that only it had. What readers have done since stays.", "muted", wrap=True
    )

    def run() -> bool:
        undo(list(past)[choice.currentIndex()])
        return True

    sheet = Sheet(parent, "Undo an import", choice, notice, action="Undo it", run=run)
    sheet.setMinimumWidth(560)
    sheet.open()
