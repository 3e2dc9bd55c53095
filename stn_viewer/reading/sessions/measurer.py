"""Everything that the reader can do to the selected finding's views, boxes and sizes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import partial

from engine.errors import UserError
from engine.imaging.geometry import Plane, Point
from engine.tirads import Location, Size
from engine.tirads.typed_sizes import Measured, SizeDoubt, read_sizes, sizes_text
from stn_viewer.reading.box_editing import Grip, dragged
from stn_viewer.reading.finding import Finding, FindingView, Kind, OutsideScan, Presence
from stn_viewer.reading.measurement import Calibration, Caliper, Measurement, SizeSource, Source
from stn_viewer.reading.measuring import (
    calibrated,
    half_with_ruler,
    lies_on,
    measured,
    ruler_scale,
    runs_along,
    scale_of,
    with_caliper,
)
from stn_viewer.reading.read import Read
from stn_viewer.reading.sessions.editor import Editor, lobe_key
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.session import Option
from stn_viewer.studies.records import Picture


class Measurer:
    def __init__(self, session: ReadingSession) -> None:
        self.session, self._editor = session, Editor(session)
        self._edit = self._editor.edit

    def set_image(self, plane: Plane, source: Source) -> None:
        """On purpose, so it replaces what was there. A view that is there already keeps its box."""
        self.session.activate(plane)
        self._set_view(f"{plane} image", plane, _view_of(self.session.saved_finding, plane, source))

    def share_image(self, plane: Plane) -> None:
        """For a split screen: show the other plane's image in this one too."""
        if other := self.session.finding.views.get(plane.other):
            self.set_image(plane, other.source)

    def close_view(self, plane: Plane) -> None:
        self._set_view(f"{plane} view", plane, None)

    def swap_views(self) -> None:
        if self._edit("swap views", Finding.swapped):
            self.session.activate(self.session.active_plane.other)

    def set_box(self, plane: Plane, view: FindingView) -> None:
        """A box on another image than the one that this plane has been worked on is put to the reader."""
        if view.box and view.box.is_empty:
            self.session.problem.emit("That box is empty. Drag from one corner of the nodule to the opposite one.")
            self.session.refresh()
        else:
            self._on_own_image(plane, view.source, "box", lambda where: self._set_view(f"{where} box", where, view))

    def remove_box(self, plane: Plane) -> None:
        if plane in self.session.finding.views:
            self._edit(f"{plane} box", lambda finding: finding.with_box(plane, None))

    def nudge_box(self, plane: Plane, grip: Grip, dx: int, dy: int) -> None:
        study = self.session.study
        if study and (view := self.session.finding.views.get(plane)) and view.box:
            box = dragged(view.box, grip, dx, dy, study.picture(view.image_id).scan.bounds)
            self._set_view(f"nudge {plane} box", plane, replace(view, box=box), repeating=True)

    def take_boxes(self, views: Mapping[Plane, FindingView]) -> None:
        def boxed(finding: Finding) -> Finding:
            for plane, view in views.items():
                if not would_replace(finding, plane, view.source):
                    finding = finding.with_view(plane, view)
            return finding

        self._edit("proposed box", boxed)

    def set_caliper(self, caliper: Caliper, moved: Measurement | None = None) -> None:
        """`moved` is the size whose end was dragged. A line away from the finding is put to the reader."""

        def draw(plane: Plane) -> None:
            self._draw(replace(caliper, plane=plane), moved if plane is caliper.plane else None)

        session, finding, plane = self.session, self.session.saved_finding, caliper.plane
        view = finding.views.get(plane)
        if not (session.study and view and view.source == caliper.source) or lies_on(finding, plane, caliper, moved):
            self._on_own_image(plane, caliper.source, "line", draw)
        elif finding.has_work_on(plane.other) and lies_on(finding, plane.other, caliper):
            draw(plane.other)  # the other half of a split screen
        else:
            title, options = session.study.title(finding).lower(), self._new_findings(plane, draw)
            if not finding.has_work_on(plane.other):
                other = finding.views.get(plane.other)
                is_split = other and other.source == caliper.source
                options.insert(0 if is_split else len(options), self._as_other_view(plane, draw))
            session.ask(f"That line is away from the {'box' if view.box else 'calipers'} of {title}.", *options)

    def take_calipers(self, calipers: Sequence[Caliper]) -> None:
        def drawn(finding: Finding) -> Finding:
            for caliper in calipers:
                finding = self._with_caliper(finding, caliper)
            return finding

        self._edit("proposed calipers", drawn)

    def remove_calipers(self, plane: Plane) -> None:
        self._edit("calipers", lambda finding: finding.without_sizes(finding.calipers_on(plane)))

    def calibrate(self, source: Source, start: Point, end: Point, length: str) -> bool:
        """False if the length was refused."""
        session = self.session

        def save(sizes: Sequence[Size]) -> bool:
            assert session.study
            picture = session.study.picture(source[0])
            try:
                whole = Calibration(
                    source[0], ruler_scale(picture, start, end, sizes[0]), None, (start[0] + end[0]) / 2
                )
            except UserError as error:
                return self._refuse(error)
            if not (half := half_with_ruler(session.read, picture, source[1], whole)):
                return self._calibrate(picture, whole)
            side = "right" if half.x0 else "left"
            session.ask(
                "This image seems to be a split screen, whose halves may differ in depth. Which is this ruler for?",
                Option(f"The {side} half only", partial(self._calibrate, picture, replace(whole, pane=half))),
                Option("The whole image", partial(self._calibrate, picture, whole)),
            )
            return True

        return self._typed(length, Measured.RULER, None, save)

    def type_sizes(self, text: str) -> bool:
        """False if the text was refused."""
        finding, sizing = self.session.finding, self.session.sizing
        expected = max(sizing.from_boxes.values(), default=None) if sizing else None

        def save(sizes: Sequence[Size]) -> bool:
            return self._edit("size", lambda finding: finding.with_typed_sizes(sizes))

        return self._typed(text, _measured(finding), expected, save) if text.strip() else save(())

    def type_lobe(self, location: Location, text: str) -> bool:
        """Without selecting it."""

        def save(sizes: Sequence[Size]) -> bool:
            return self._edit_lobe(location, lambda lobe: replace(lobe, presence=Presence.SEEN).with_typed_sizes(sizes))

        kind = Measured.ISTHMUS if location is Location.ISTHMUS else Measured.LOBE
        return self._typed(text, kind, None, save) if text.strip() else save(())

    def set_lobe_absent(self, location: Location, absent: bool) -> bool:
        presence = Presence.REMOVED if absent else Presence.SEEN
        return self._edit_lobe(location, lambda lobe: replace(lobe, presence=presence))

    def type_outside_scan(self, day: date, text: str, level: str | None) -> bool:
        def save(sizes: Sequence[Size]) -> bool:
            typed = Finding().with_typed_sizes(sizes).sizes
            return self._editor.add_outside_scan(OutsideScan(day, typed, level, self.session.system.key))

        return self._typed(text, _measured(self.session.finding), None, save)

    def confirm_estimates(self) -> None:
        if (sizing := self.session.sizing) and sizing.estimates:
            self._edit("size", lambda finding: finding.with_sizes(*sizing.estimates))
        else:
            self.session.problem.emit("There is no estimate from a box to confirm.")

    def _typed(self, text: str, kind: Measured, expected: Size | None, save: Callable[[Sequence[Size]], bool]) -> bool:
        try:
            meant = read_sizes(text, kind, expected)
        except UserError as error:
            return self._refuse(error)
        if not isinstance(meant, SizeDoubt):
            return save(meant)
        meanings = filter(None, (meant.likely, meant.literal))
        self.session.ask(meant.reason, *(Option(sizes_text(sizes), partial(save, sizes)) for sizes in meanings))
        return True

    def _edit_lobe(self, location: Location, change: Callable[[Finding], Finding]) -> bool:
        session = self.session

        def changed(read: Read) -> Read:
            blank = session.new_finding(Kind.LOBE, location)
            on_offer = session.is_blank and session.finding.lesion == blank.lesion
            key = lobe_key(read, location) or (session.key if on_offer else session.next_key())
            after = change(read.findings.get(key, blank))
            return read.with_finding(key, None if after == blank else after)

        return session.edit(location.phrase, changed)

    def _set_view(self, label: str, plane: Plane, view: FindingView | None, *, repeating: bool = False) -> None:
        drawn = self.session.saved_finding.calipers_on(plane)
        saved = self._edit(label, lambda finding: finding.with_view(plane, view), repeating=repeating)
        if saved and len(self.session.saved_finding.calipers_on(plane)) < len(drawn):
            self.session.problem.emit("The calipers of the earlier place are gone. Ctrl+Z brings them back.")

    def _with_caliper(self, finding: Finding, caliper: Caliper, moved: Measurement | None = None) -> Finding:
        assert self.session.study
        picture = self.session.study.picture(caliper.image_id)
        size = measured(scale_of(self.session.read.calibrations, picture), caliper.start, caliper.end)
        finding = finding.with_view(caliper.plane, _view_of(finding, caliper.plane, caliper.source))
        return with_caliper(finding, caliper, size, picture.scan.pixel_aspect, moved)

    def _draw(self, caliper: Caliper, moved: Measurement | None) -> None:
        """A shorter line takes the place of the finding's largest size only once the reader has said so."""
        session, before = self.session, self.session.saved_finding

        def save(without: Sequence[Measurement] = ()) -> None:
            self._edit("calipers", lambda finding: self._with_caliper(finding.without_sizes(without), caliper, moved))

        try:
            after = self._with_caliper(before, caliper, moved)
        except UserError as error:
            self._refuse(error)
            return
        assert session.study and after.largest
        size = next(each.size for each in after.sizes if each.caliper == caliper)
        aspect = session.study.picture(caliper.image_id).scan.pixel_aspect
        on_view = before.with_view(caliper.plane, after.views[caliper.plane])  # as the reader has agreed already
        for old in on_view.sizes:
            if old.size != on_view.largest or old.size <= size or old == moved or old.source is SizeSource.BOX:
                continue
            is_redrawn = moved is None and runs_along(caliper, old, aspect)
            if is_redrawn or after.largest < old.size:
                options = [Option(f"It corrects the {old.size} mm", partial(save, [old]))]
                if is_redrawn:
                    options.append(Option(f"Keep both, so that {old.size} mm counts", save))
                title = session.study.title(before).lower()
                session.ask(f"That line is {size} mm, where {title} has its largest size, {old.size} mm.", *options)
                return
        save()

    def _calibrate(self, picture: Picture, new: Calibration) -> bool:
        if saved := self.session.edit("calibration", lambda read: calibrated(read, picture, new)):
            part, width = "That half" if new.pane else "The image", (new.pane or picture.scan.bounds).width
            self.session.busy.emit(f"Calibrated. {part} is {width * new.mm_per_px:.0f} mm wide.")
        return saved

    def _refuse(self, error: UserError) -> bool:
        self.session.problem.emit(f"That was not saved: {error}.")
        return False

    def _on_own_image(self, plane: Plane, source: Source, drawn: str, draw: Callable[[Plane], object]) -> None:
        """Draw at once, unless that would replace work that was done on another image."""
        session, finding = self.session, self.session.saved_finding
        if not (session.study and would_replace(finding, plane, source)):
            draw(plane)
            return
        title = session.study.title(finding).lower()
        options = [*self._new_findings(plane, draw), Option(f"It replaces the {plane} view", partial(draw, plane))]
        if not would_replace(finding, plane.other, source):
            options.insert(0, self._as_other_view(plane, draw))
        session.refresh()
        session.ask(f"That {drawn} is on another image than the {plane} view of {title}.", *options)

    def _as_other_view(self, plane: Plane, draw: Callable[[Plane], object]) -> Option:
        session = self.session
        assert session.study

        def take() -> None:
            draw(plane.other)
            session.activate(plane.other)

        return Option(f"It is the {plane.other} view of {session.study.title(session.saved_finding).lower()}", take)

    def _new_findings(self, plane: Plane, draw: Callable[[Plane], object]) -> list[Option]:
        session = self.session

        def start(kind: Kind) -> None:
            session.offer(blank := session.new_finding(kind))
            if session.finding == blank:  # it is not while something that was typed stands refused
                draw(plane)

        return [Option(f"It is a new {kind.title.lower()}", partial(start, kind)) for kind in (Kind.NODULE, Kind.NODE)]


def would_replace(finding: Finding, plane: Plane, source: Source) -> bool:
    """Whether drawing on that image would take the place of a view that has a box or a size."""
    view = finding.views.get(plane)
    has_typed_sizes = any(not each.caliper and each.source is not SizeSource.BOX for each in finding.sizes)
    return bool(view and view.source != source and (finding.has_work_on(plane) or has_typed_sizes))


def _view_of(finding: Finding, plane: Plane, source: Source) -> FindingView:
    view = finding.views.get(plane)
    return view if view and view.source == source else FindingView(*source)


def _measured(finding: Finding) -> Measured:
    if finding.kind is Kind.LOBE:
        return Measured.ISTHMUS if finding.location is Location.ISTHMUS else Measured.LOBE
    return Measured.NODULE if finding.kind is Kind.NODULE else Measured.NODE
