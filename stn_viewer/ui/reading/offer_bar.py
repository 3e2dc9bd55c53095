"""The strip under the images that offers the next proposal or earlier lesion, with one key to take it."""

from collections.abc import Callable, Iterator
from functools import partial

from PySide6.QtCore import QRectF, QSize, Qt, QTimer
from PySide6.QtGui import QIcon, QPainter, QPen, QPixmap
from PySide6.QtWidgets import QApplication, QFrame

from engine.tirads.typed_sizes import sizes_text
from stn_viewer.reading.finding import NODE_LEVEL, Finding, FindingView, Kind, Presence
from stn_viewer.reading.proposals import Proposal
from stn_viewer.reading.sessions.history_editor import HistoryEditor
from stn_viewer.reading.sessions.offers import Offers
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.reading.study import OpenStudy, Visit
from stn_viewer.ui.kit.commands import Command
from stn_viewer.ui.kit.theme import colour
from stn_viewer.ui.kit.widgets import button, column, label, row, set_plain_tip
from stn_viewer.ui.reading.words import place_words, visit_words
from stn_viewer.ui.viewer.viewer import Viewer

_THUMBNAIL = QSize(80, 60)
_RETRY_MS = 200
_KEYS = ("F9", "Shift+F9", "")
_Choices = dict[str, Callable[[], object]]


class OfferBar(QFrame):
    def __init__(self, session: ReadingSession, viewer: Viewer) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._session, self._viewer, self.offers = session, viewer, Offers(session)
        self._choices: _Choices = {}
        self._views: tuple[FindingView, ...] = ()
        self.title, self.text, self.warning = (
            label(role="model title"),
            label(wrap=True),
            label(role="warning", wrap=True),
        )
        self.images = [button("", partial(self._show_image, place), "flat", "Show this image") for place in range(2)]
        self.buttons = [button("", partial(self._choose, place), "" if place else "primary") for place in range(3)]
        words = column(self.title, self.text, self.warning, spacing=1)
        self.setLayout(layout := row(*self.images, words, *self.buttons, margin=4))
        layout.setStretchFactor(words, 1)
        self.offers.changed.connect(self._refresh)
        session.station.blind_changed.connect(self._refresh)
        self.title.setMinimumWidth(1)  # it gives way on a narrow screen
        self.setMinimumHeight(_THUMBNAIL.height() + 10)
        self.hide()

    def commands(self) -> Iterator[Command]:
        def why_not() -> str:
            unread = self._session.study and self._session.study.assembly is None
            nothing = "The scanner's marks have not been read yet." if unread else "Nothing is on offer."
            return self._session.why_not_editable or ("" if self._choices else nothing)

        yield Command("offer.take", "Finding", "Take what is on offer", _KEYS[0], partial(self._choose, 0), why_not)
        yield Command(
            "offer.pass", "Finding", "Skip it, or mark it not seen", _KEYS[1], partial(self._choose, 1), why_not
        )

    def _choose(self, place: int) -> None:
        list(self._choices.values())[place]()

    def _show_image(self, place: int) -> None:
        self._viewer.show_image(*self._views[place].source)

    def _show_once(self, view: FindingView) -> None:
        self._viewer.show_image(*view.source)
        self.offers.skip(view)

    def _refresh(self) -> None:
        if self.isHidden() and QApplication.mouseButtons() and self._viewer.underMouse():
            QTimer.singleShot(_RETRY_MS, self, self._refresh)  # appearing would move the image under a drag
            return
        study, waiting = self._session.study, self.offers.waiting
        self.setVisible(bool(study and waiting))
        self._choices, self._views, warning = {}, (), ""
        if not (study and waiting):
            return
        offer, more = waiting[0], f", {len(waiting) - 1} MORE AFTER THIS" if len(waiting) > 1 else ""
        if isinstance(offer, Proposal):
            title, text, self._views = "FROM THE SCANNER'S MARKS", _proposal_words(study, offer), offer.views[:2]
            unchecked = [f"Unchecked: {', '.join(offer.unchecked)}."] if offer.unchecked else []
            warning = " ".join([*unchecked, *offer.conflicts])
            self._choices = {"Take": partial(self.offers.take, offer), "Skip": partial(self.offers.skip, offer)}
        elif isinstance(offer, Visit):
            title, text = (
                "AN EARLIER FINDING TO ACCOUNT FOR",
                visit_words(study, offer, hidden=self._session.hides(offer.signer)),
            )
            mark = HistoryEditor(self._session).mark
            self._choices = {each.capitalize(): partial(mark, offer, each) for each in Presence}
        else:
            title, self._views = "NOT MEASURED", (offer,)
            places = [each for each in waiting if isinstance(each, FindingView)]
            text = f"The model sees a nodule on image {list(study.images).index(offer.image_id) + 1}."
            self._choices = {"Show": partial(self._show_once, offer), "Skip all": partial(self.offers.skip, *places)}
        self.title.setText(title + more)
        self.text.setText(text)
        self.warning.setText(warning)
        self.warning.setVisible(bool(warning))
        set_plain_tip(self.warning, warning)
        self._show_buttons(study)

    def _show_buttons(self, study: OpenStudy) -> None:
        for place, each in enumerate(self.buttons):
            each.setVisible(place < len(self._choices))
        for each, text, keys in zip(self.buttons, self._choices, _KEYS, strict=False):
            each.setText(f"{text} [{keys}]" if keys else text)
        for place, each in enumerate(self.images):
            each.setVisible(place < len(self._views))
        for each, view in zip(self.images, self._views, strict=False):
            each.setIconSize(_THUMBNAIL)
            each.setIcon(QIcon(_thumbnail(study, view)))


def _thumbnail(study: OpenStudy, view: FindingView) -> QPixmap:
    (picture := QPixmap()).loadFromData(study.images[view.image_id].thumbnail)
    if (box := view.box) and (opened := study.pictures.get(view.image_id)):
        painter, zoom = QPainter(picture), picture.width() / opened.scan.cols
        painter.setPen(QPen(colour("model"), 2, Qt.PenStyle.SolidLine))
        painter.drawRect(QRectF(box.x0 * zoom, box.y0 * zoom, box.width * zoom, box.height * zoom))
        painter.end()
    return picture


def _proposal_words(study: OpenStudy, proposal: Proposal) -> str:
    def sizes(finding: Finding) -> str:
        return sizes_text([each.size for each in finding.typable_sizes]) if finding.sizes else "no size"

    first = proposal.findings[0]
    if first.kind is Kind.LOBE:
        return " ".join(f"{study.title(lobe)} {sizes(lobe)}." for lobe in proposal.findings)
    level = f"level {first.descriptors[NODE_LEVEL]}" if NODE_LEVEL in first.descriptors else ""
    text = ", ".join(filter(None, (first.kind.title, place_words(first) or "side unknown", level, sizes(first)))) + "."
    if proposal.earlier:
        text += f" It seems to be {visit_words(study, proposal.earlier, hidden=False)}."
    return text + (" Its read-outs also give the image's scale." if proposal.calibrations else "")
