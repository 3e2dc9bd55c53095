"""What the model offers for the case on screen: boxes, outlines and answers. The next case's are fetched ahead."""

from collections.abc import Sequence
from functools import partial

from psygnal import Signal

from engine.data.sample import View
from engine.imaging.geometry import Box, Point
from engine.inference.protocol import Answer, Task
from engine.inference.suggestion import Proposal, Suggestion
from engine.tirads import Feature
from stn_viewer.labelling.case import OpenCase
from stn_viewer.labelling.labels import Kind, Label, Marking
from stn_viewer.labelling.queue_order import Opinion
from stn_viewer.labelling.sessions.annotator import Annotator, Loaded
from stn_viewer.model.finder_client import FinderClient, Inquiry
from stn_viewer.model.suggester import Suggester
from stn_viewer.viewing.marks import Marks

_SAME_NODULE_IOU = 0.3
_REMEMBERED = 4


class Assistant:
    changed = Signal()

    def __init__(self, annotator: Annotator) -> None:
        model = annotator.station.model
        self.opinion: Opinion | None = None
        self.marks: list[Marks] = []  # for each view
        self._annotator, self._finder, self._suggester = annotator, FinderClient(model), Suggester(model)
        self._ahead = model.channel(Task.EMBED)
        self._asked_ahead: tuple[View, ...] = ()
        self._ready: dict[tuple[View, ...], Suggestion] = {}
        self._clicked: tuple[Loaded, int, Point] | None = None
        self._outlining = False
        for signal in (annotator.changed, annotator.preloaded, self._finder.changed):
            signal.connect(self._follow)
        self._suggester.changed.connect(self._present)
        model.status_changed.connect(self._forget)

    @property
    def disputes(self) -> dict[Feature, str]:
        current = self._annotator.current
        return self.opinion.disputes(current.opened.draft.findings) if current and self.opinion else {}

    @property
    def refusal(self) -> str:
        return self._suggester.refusal

    @property
    def is_ahead(self) -> bool:
        """Whether the next case's suggestion is waiting, if it has a proposal."""
        upcoming = self._annotator.upcoming
        if not (upcoming and _is_assisted(upcoming)):
            return upcoming is not None
        views = self._likely_views(upcoming)
        return views is not None and (not views or views in self._ready)

    def click(self, view: int, point: Point) -> None:
        """Propose the nodule at that point."""
        if current := self._annotator.current:
            self._clicked = current, view, point
            self._present()

    def set_outlining(self, outlining: bool) -> None:
        """While an outline tool is in hand, every box gets a proposed outline to correct."""
        self._outlining = outlining
        self._present()

    def _follow(self) -> None:
        current, upcoming = self._annotator.current, self._annotator.upcoming
        views = _boxed_views(current.opened, current.opened.draft) if current and _is_assisted(current) else ()
        ready = self._ready.get(views)
        self._suggester.follow(current and current.case_id, views, stored=ready, ask=not ready)
        self._present()
        likely = self._likely_views(upcoming) if upcoming and _is_assisted(upcoming) else None
        if likely and likely != self._asked_ahead:
            self._asked_ahead = likely
            self._ahead.ask(likely, partial(self._keep, likely))

    def _likely_views(self, loaded: Loaded) -> tuple[View, ...] | None:
        """Its boxes, with the first proposal where it has none. None until the finder has answered."""
        label = loaded.opened.draft
        for place in range(len(loaded.images)):
            if not label.marking(place).box:
                if not (found := self._found(loaded, place, "next")):
                    return None
                if proposals := _unclaimed(found.nodules, loaded.opened.neighbours[place]):
                    label = label.with_marking(place, Marking(proposals[0].box, plane=label.marking(place).plane))
        return _boxed_views(loaded.opened, label)

    def _keep(self, views: tuple[View, ...], answer: Answer) -> None:
        if answer.suggestion:
            self._ready = dict([*self._ready.items(), (views, answer.suggestion)][-_REMEMBERED:])

    def _forget(self) -> None:
        """The model may be another one now."""
        self._ready, self._asked_ahead = {}, ()

    def _present(self) -> None:
        loaded = self._annotator.current
        self.opinion = self._opinion(loaded) if loaded else None
        self.marks = [self._marks(loaded, place) for place in range(len(loaded.images))] if loaded else []
        proposed = any(each.proposals or each.outline for each in self.marks)
        self._annotator.note_seen(model=self.opinion is not None, box=proposed)
        self.changed.emit()

    def _opinion(self, loaded: Loaded) -> Opinion | None:
        """A label that the model may have trained on is judged only by the ranking's out-of-fold opinion."""
        if not _is_assisted(loaded):
            return loaded.opened.opinion
        # The answers wait for the outlines, so that one key takes them all.
        markings = enumerate(loaded.opened.draft.markings)
        outlines = [self._outline(loaded, place) for place, each in markings if each.box and not each.outline]
        suggestion = self._suggester.suggestion
        return Opinion.of(suggestion) if suggestion and self._suggester.is_current and all(outlines) else None

    def _marks(self, loaded: Loaded, place: int) -> Marks:
        opened, marking = loaded.opened, loaded.opened.draft.marking(place)
        if not opened.sight.model or opened.draft.no_nodule:
            return Marks(hint="" if marking.box else "Drag a box around the nodule.")
        source = opened.case.views[place]
        if marking.box:
            if marking.outline or not (self._outlining or _is_assisted(loaded)):
                return Marks()
            found = self._outline(loaded, place)
            return Marks(outline=found.nodules[0].outline) if found and found.nodules else Marks()
        picked = None
        if self._clicked and self._clicked[:2] == (loaded, place):
            view = View(source.image.path, None, frame=source.frame)
            picked = self._finder.answer(Inquiry(Task.PICK, (view,), self._clicked[2]), place)
        shown = list(picked.nodules) if picked else []
        # Enter confirms a case that has its answers, so there a box is proposed only for a click.
        found = self._found(loaded, place, "shown") if _is_assisted(loaded) else None
        shown += _unclaimed(found.nodules if found else (), [*opened.neighbours[place], *(each.box for each in shown)])
        if picked and picked.refused:
            return Marks(tuple(shown), hint=f"No box: {picked.refused}.")
        hint = (
            "Enter takes it. Or click in another nodule, or drag a box."
            if shown
            else "Click in a nodule, or drag a box."
        )
        return Marks(tuple(shown), shown[0].outline if shown else (), hint=hint)

    def _outline(self, loaded: Loaded, place: int) -> Answer | None:
        source, box = loaded.opened.case.views[place], loaded.opened.draft.marking(place).box
        return self._finder.answer(Inquiry(Task.OUTLINE, (View(source.image.path, box, None, source.frame),)), place)

    def _found(self, loaded: Loaded, place: int, asker: str) -> Answer | None:
        source = loaded.opened.case.views[place]
        return self._finder.answer(
            Inquiry(Task.FIND, (View(source.image.path, None, frame=source.frame),)), (asker, place)
        )


def _is_assisted(loaded: Loaded) -> bool:
    """Whether the model may follow the reader's boxes: it is in sight, and nobody has described the case yet."""
    opened = loaded.opened
    is_described = bool(opened.case.label and opened.case.label.has_answers)
    return opened.sight.model and opened.kind is Kind.READ and not is_described and bool(loaded.images)


def _boxed_views(opened: OpenCase, label: Label) -> tuple[View, ...]:
    return tuple(
        View(view.image, view.box, view.plane, view.frame) for view in opened.case.sample(label).views if view.box
    )


def _unclaimed(proposals: Sequence[Proposal], taken: Sequence[Box]) -> list[Proposal]:
    return [each for each in proposals if all(each.box.iou(box) < _SAME_NODULE_IOU for box in taken)]
