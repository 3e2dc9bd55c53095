"""The confirmed nodules that look most like the one being read. They are worked out only while they are wanted."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

from PIL import Image, ImageOps
from psygnal import Signal

from engine.errors import Problems, UserError
from engine.inference import protocol
from engine.tirads import caption, score
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.tasks import Task, Worker

if TYPE_CHECKING:  # the window shows before SQLAlchemy has been imported
    from stn_viewer.labelling.case import Case, Unplaced
    from stn_viewer.labelling.store.similar import SimilarStore

MOST_SHOWN = 5
_SIDE = 108  # pixels


@dataclass(frozen=True)
class Likeness:
    picture: Image.Image
    level: str
    description: str


class SimilarNodules:
    changed = Signal()

    def __init__(self, session: ReadingSession) -> None:
        self.status, self.found = "", list[Likeness]()
        self._session, self._worker = session, Worker(session.station.loop)
        self._search, self._exchange = Task(self._worker), Task(self._worker)
        self._channel = session.station.model.channel(protocol.Task.EMBED)
        self._is_wanted = False
        self._shown: object = None
        self._placing_for, self._unplaced_count = "", 0
        session.suggester.changed.connect(self._refresh)
        session.station.blind_changed.connect(self._refresh)

    @cached_property
    def _store(self) -> "SimilarStore":
        from stn_viewer.labelling.store.similar import SimilarStore

        return SimilarStore(self._session.station.workspace)

    def close(self) -> None:
        self._worker.close()

    def want(self, wanted: bool) -> None:
        self._is_wanted, self._shown, self._placing_for = wanted, None, ""
        self._exchange.cancel()
        self._channel.cancel()
        self._refresh()

    def _refresh(self) -> None:
        session, suggestion = self._session, self._session.suggester.suggestion
        if not self._is_wanted:
            return
        if session.station.blind or not (suggestion and suggestion.embedding and session.study):
            self._shown = None
            self._search.cancel()
            blind = session.station.blind
            self._show("Hidden in blind mode." if blind else "Box a nodule to see the most similar ones.", [])
        elif session.suggester.is_current and not session.is_dragging and (suggestion, session.key) != self._shown:
            self._shown = suggestion, session.key
            about = suggestion.model, suggestion.embedding, MOST_SHOWN, session.study.read_id
            self._search.start(
                lambda: [each for case in self._store.nearest(*about) if (each := _likeness(case))],
                lambda found: self._show(self._summary(bool(found)), found),
                session.problem.emit,
            )
            if self._placing_for != suggestion.model:
                self._placing_for = suggestion.model
                self._place([])

    def _summary(self, any_found: bool) -> str:
        if self._unplaced_count:
            return f"Still comparing with {self._unplaced_count} more confirmed nodules…"
        if any_found:
            return "The nearest confirmed nodules in this workspace, as their readers described them."
        return "No nodule to compare with yet. Signed reads and imported labels will appear here."

    def _show(self, status: str, found: list[Likeness]) -> None:
        self.status, self.found = status, found
        self.changed.emit()

    def _place(self, placed: "list[tuple[Unplaced, list[float]]]") -> None:
        """Store a batch of embeddings, and begin on the next."""
        model = self._placing_for

        def exchange() -> "tuple[list[Unplaced], int]":
            from stn_viewer.labelling.store.signed import catch_up

            if not placed:
                catch_up(self._session.station.workspace, Problems())  # the labelling window names any that fail
            self._store.place(model, placed)
            return self._store.unplaced(model)

        def carry_on(unplaced: "tuple[list[Unplaced], int]") -> None:
            waiting, self._unplaced_count = unplaced
            if placed or waiting:
                self._shown = None
                self._refresh()
            if waiting:
                self._ask(waiting, [])

        self._exchange.start(exchange, carry_on, self._session.problem.emit)

    def _ask(self, waiting: "list[Unplaced]", placed: "list[tuple[Unplaced, list[float]]]") -> None:
        if not waiting:
            self._place(placed)
            return
        case = waiting[0].case
        views = case.sample(case.label).views if case.label and case.label.findings.known() else ()
        self._channel.ask(views, partial(self._take, waiting, placed))

    def _take(
        self, waiting: "list[Unplaced]", placed: "list[tuple[Unplaced, list[float]]]", answer: protocol.Answer
    ) -> None:
        if answer.suggestion and answer.suggestion.model != self._placing_for:  # the one on show was saved by another
            self._unplaced_count = 0
            self._show("This suggestion is from an earlier model, so not every nodule could be compared.", self.found)
        else:
            embedding = answer.suggestion.embedding if answer.suggestion else []
            self._ask(waiting[1:], [*placed, (waiting[0], embedding)])


def _likeness(case: "Case") -> Likeness | None:
    if not (case.label and case.label.has_box):
        return None
    view, box = next((view, own.box) for view, own in zip(case.views, case.label.markings, strict=False) if own.box)
    try:
        scan = view.image.open().scan
    except UserError:  # `stn-admin verify` is where a lost image is reported
        return None
    crop = Image.fromarray(scan.decode(view.frame)).crop(box.grown(0.2).clipped(scan.bounds))
    crop = crop.resize((crop.width, round(crop.height * scan.pixel_aspect)))
    level = score(case.label.findings).level or case.label.level or "No level"
    return Likeness(ImageOps.pad(crop, (_SIDE, _SIDE)), level, caption(case.label.findings, case.label.location))
