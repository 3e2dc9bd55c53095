"""Everything that an annotator can do to the draft of the case on screen."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from engine.errors import UserError
from engine.imaging.geometry import Box, Plane, Point
from engine.tirads import DESCRIPTORS, Feature, Findings, Location, Size
from engine.tirads.typed_sizes import Measured, SizeDoubt, read_sizes, sizes_text
from stn_viewer.labelling.labels import Kind, Label, Marking, Verdict
from stn_viewer.labelling.sessions.annotator import Annotator
from stn_viewer.labelling.sessions.assistant import Assistant
from stn_viewer.reading.box_editing import Grip, dragged
from stn_viewer.reading.finding import chosen
from stn_viewer.reading.measuring import measured
from stn_viewer.session import Option

_OUTLINE_FITS = 0.8  # the overlap of a new box with an outline's own, for the outline to stay


class LabelEditor:
    def __init__(self, annotator: Annotator, assistant: Assistant) -> None:
        self.annotator, self.assistant = annotator, assistant

    @property
    def draft(self) -> Label:
        return self.annotator.current.opened.draft if self.annotator.current else Label()

    @property
    def has_proposal(self) -> bool:
        """Once one view has a box and there are answers, a proposal on another view no longer takes Enter."""
        return any(marks.proposals for marks in self.assistant.marks) and not (
            self.draft.has_box and self.draft.has_answers
        )

    def go_on(self) -> None:
        """Take the proposed boxes if there are any, and otherwise confirm."""
        if not self.has_proposal:
            self.annotator.decide(Verdict.CONFIRMED)
            return
        firsts = {view: marks.proposals[0] for view, marks in enumerate(self.assistant.marks) if marks.proposals}

        def boxed(label: Label) -> Label:
            for view, each in firsts.items():
                label = label.with_marking(view, replace(label.marking(view), box=each.box, outline=each.outline))
            return label

        self.annotator.edit("proposed box", boxed)

    def say_no_nodule(self) -> None:
        def emptied(label: Label) -> Label:
            return Label(markings=tuple(Marking(plane=each.plane) for each in label.markings), no_nodule=True)

        if self.annotator.finish_typing() and self.annotator.edit("no nodule", emptied):
            self.annotator.decide(Verdict.CONFIRMED)

    def choose(self, feature: Feature, value: str) -> None:
        def answered(findings: Findings) -> Findings:
            if (answer := findings[feature]) and DESCRIPTORS[feature][answer].covers:
                findings = findings.changed(feature, None)
            return findings.changed(feature, chosen(findings, feature, value))

        self._answer(feature, answered)

    def clear(self, feature: Feature) -> None:
        self._answer(f"clear {feature}", lambda findings: findings.changed(feature, None))

    def accept(self, feature: Feature) -> None:
        if (opinion := self.assistant.opinion) and (value := opinion.findings[feature]):
            self._answer(f"accept {feature}", lambda findings: findings.changed(feature, value))
        else:
            self.annotator.problem.emit(f"There is no suggestion for {feature} to accept.")

    def accept_all(self) -> None:
        """Fill each blank with its suggestion, and take any proposed outline. No answer is replaced."""
        if not (opinion := self.assistant.opinion):
            self.annotator.problem.emit("There is no suggestion to accept yet.")
            return
        outlines = {view: marks.outline for view, marks in enumerate(self.assistant.marks) if marks.outline}

        def filled(label: Label) -> Label:
            for view, outline in outlines.items():
                if (marking := label.marking(view)).box:
                    label = label.with_marking(view, replace(marking, outline=outline))
            return label.with_findings(Findings(*(label.findings[each] or opinion.findings[each] for each in Feature)))

        self.annotator.edit("accept all", filled)

    def correct_as_suggested(self) -> None:
        if not (disputed := {str(feature): value for feature, value in self.assistant.disputes.items()}):
            self.annotator.problem.emit("The model disputes none of these answers.")
        elif self._answer("correct as suggested", lambda findings: replace(findings, **disputed)):
            self.annotator.decide(Verdict.CONFIRMED)

    def set_location(self, location: Location) -> None:
        self.annotator.edit("location", lambda label: replace(label, location=location))

    def type_size(self, text: str) -> bool:
        """False if the text was refused. Of several sizes, the largest is kept."""
        if not text.strip():
            return self._set_size(())
        try:
            meant = read_sizes(text, Measured.NODULE, self._size_of_boxes())
        except UserError as error:
            self.annotator.problem.emit(f"That was not saved: {error}.")
            return False
        if not isinstance(meant, SizeDoubt):
            return self._set_size(meant)
        meanings = filter(None, (meant.likely, meant.literal))
        self.annotator.ask(
            meant.reason, *(Option(sizes_text(each), partial(self._set_size, each)) for each in meanings)
        )
        return True

    def click(self, view: int, point: Point) -> None:
        """In a view with no box: take the reader's box that is there, in adjudication, or else ask the model."""
        if not (current := self.annotator.current) or self.draft.marking(view).box:
            return
        votes = current.opened.votes if current.opened.kind is Kind.RULING else []
        spot = Box.around([point])
        boxed = [(box, vote.label.marking(view)) for vote in votes if (box := vote.label.marking(view).box)]
        if under := [(box.width * box.height, place) for place, (box, _) in enumerate(boxed) if box.holds(spot)]:
            self._mark("box", view, lambda _: replace(boxed[min(under)[1]][1], caliper=None))
        else:
            self.assistant.click(view, point)

    def set_box(self, view: int, box: Box | None) -> None:
        """An outline or a caliper goes if the box no longer fits it."""

        def boxed(marking: Marking) -> Marking:
            fits = box and marking.outline and box.iou(Box.around(marking.outline)) >= _OUTLINE_FITS
            holds = box and marking.caliper and box.grown(0.25).holds(Box.around(marking.caliper))
            return Marking(box, marking.outline if fits else (), marking.plane, marking.caliper if holds else None)

        if box and box.is_empty:
            self.annotator.problem.emit("That box is empty. Drag from one corner of the nodule to the opposite one.")
        else:
            self._mark("box", view, boxed)

    def nudge_box(self, view: int, grip: Grip, dx: int, dy: int) -> None:
        if self.annotator.current and (box := self.draft.marking(view).box):
            self.set_box(view, dragged(box, grip, dx, dy, self.annotator.current.images[view][0].scan.bounds))

    def set_outline(self, view: int, outline: tuple[Point, ...]) -> None:
        """The box follows the outline."""
        if outline and not (box := Box.around(outline)).is_empty:
            self._mark("outline", view, lambda marking: replace(marking, box=box, outline=outline))
        else:
            self._mark("outline", view, lambda marking: replace(marking, outline=()))

    def set_caliper(self, view: int, start: Point, end: Point) -> None:
        """Each view has one line, along the largest diameter."""
        box = self.draft.marking(view).box
        if box and not box.grown(0.25).holds(Box.around([start, end])):
            self.annotator.problem.emit("That line is outside the nodule's box, so it was not saved.")
        else:
            self._mark("calipers", view, lambda marking: replace(marking, caliper=(start, end)))

    def set_plane(self, view: int, plane: Plane | None) -> None:
        if not (current := self.annotator.current):
            return
        planes = current.opened.case.planes(self.draft)

        def named(label: Label) -> Label:
            for other in (each for each, own in enumerate(planes) if plane and own is plane and each != view):
                label = label.with_marking(other, replace(label.marking(other), plane=plane and plane.other))
            return label.with_marking(view, replace(label.marking(view), plane=plane))

        self.annotator.edit("plane", named)

    def _answer(self, action: str, change: Callable[[Findings], Findings]) -> bool:
        return self.annotator.edit(action, lambda label: label.with_findings(change(label.findings)))

    def _mark(self, action: str, view: int, change: Callable[[Marking], Marking]) -> None:
        """The size follows the lines: it is the longest, and it goes with the last of them."""

        def marked(label: Label) -> Label:
            after = label.with_marking(view, change(label.marking(view)))
            if after.marking(view).caliper == label.marking(view).caliper:
                return after
            assert self.annotator.current
            lines = zip(self.annotator.current.images, after.markings, strict=False)
            sizes = [measured(picture.scan.scale, *each.caliper) for (picture, _), each in lines if each.caliper]
            return replace(after, size=max(sizes, default=None))

        self.annotator.edit(action, marked)

    def _set_size(self, sizes: Sequence[Size]) -> bool:
        def sized(label: Label) -> Label:
            if (size := max(sizes, default=None)) == label.size:
                return label
            return replace(label, size=size, markings=tuple(replace(each, caliper=None) for each in label.markings))

        return self.annotator.edit("size", sized)

    def _size_of_boxes(self) -> Size | None:
        images = self.annotator.current.images if self.annotator.current else []
        boxes = (
            (picture.scan.scale, each.box) for (picture, _), each in zip(images, self.draft.markings, strict=False)
        )
        sides = [side for scale, box in boxes if box for side in scale.measure(box) or ()]
        return Size.from_mm(max(sides)) if sides else None
