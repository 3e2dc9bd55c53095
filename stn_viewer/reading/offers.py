"""What the open study offers the reader next: the scanner's proposals, and then the earlier lesions to account for."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from psygnal import Signal

from engine.assembly.records import Assembly
from stn_viewer.reading.finding import FindingView, Kind
from stn_viewer.reading.proposals import Proposal, proposals_for, unmeasured
from stn_viewer.reading.read import Read
from stn_viewer.reading.session import ReadingSession
from stn_viewer.reading.study import Visit
from stn_viewer.tasks import Task

Offer = Proposal | Visit | FindingView  # the last is a place that the finder points out


class Offers:
    changed = Signal()

    def __init__(self, session: ReadingSession, load_assembly: Callable[[int], Assembly | None]) -> None:
        """`load_assembly` gives what has been stored of a study, and runs in the background."""
        self.session, self._load_assembly = session, load_assembly
        self.waiting: list[Offer] = []
        self._study_id: int | None = None
        self._assembly: Assembly | None = None
        self._skipped: set[object] = set()
        self._loading = Task(session.station.worker)
        session.changed.connect(self._follow)
        session.station.studies_changed.connect(self._load)

    def take(self, proposal: Proposal) -> None:
        session, earlier = self.session, proposal.earlier
        if not (session.study and session.finish_typing()):
            return
        first, lesion = session.next_key(), proposal.findings[0]
        if lesion.kind is Kind.LOBE:
            findings, label = list(proposal.findings), "take the gland's sizes"
        else:
            known = earlier.finding if earlier else session.new_finding(lesion.kind)
            findings = [replace(lesion, lesion=known.lesion, number=session.study.number(known))]
            label = f"take {session.study.title(known).lower()}"

        def taken(read: Read) -> Read:
            for key, finding in enumerate(findings, first):
                read = read.with_finding(key, finding)
            return replace(read, calibrations=(*read.calibrations, *proposal.calibrations))

        session.edit(label, taken, select=None if lesion.kind is Kind.LOBE else first)

    def skip(self, offer: Offer) -> None:
        """Until the study is opened again."""
        self._skipped.add(_identity(offer))
        self._follow()

    def _load(self) -> None:
        if self._study_id is not None:
            self._loading.start(partial(self._load_assembly, self._study_id), self._loaded, self.session.problem.emit)

    def _loaded(self, assembly: Assembly | None) -> None:
        self._assembly = assembly
        self._follow()

    def _follow(self) -> None:
        session, study = self.session, self.session.study
        if (study and study.study_id) != self._study_id:
            self._study_id, self._assembly, self._skipped = study.study_id if study else None, None, set()
            self._loading.cancel()
            self._load()
        if session.is_dragging:
            return
        offers: list[Offer] = []
        if study and session.can_edit:
            # They are the sonographer's and the model's, which a blind reader must not see.
            assembly = (not session.station.blind and self._assembly) or Assembly()
            if any(int(each.image) not in study.images for each in assembly.images):  # it has just been split
                assembly = Assembly()
            offers = [*proposals_for(study, assembly), *study.awaited, *unmeasured(study, assembly)]
        if (offers := [each for each in offers if _identity(each) not in self._skipped]) != self.waiting:
            self.waiting = offers
            self.changed.emit()


def stored_assembly(session: ReadingSession, study_id: int) -> Assembly | None:
    from stn_viewer.studies.prepared import load_prepared  # the window shows before SQLAlchemy has been imported

    with session.station.workspace.transaction() as rows:
        prepared = load_prepared(rows, study_id)
    return prepared.assembly if prepared else None


def _identity(offer: Offer) -> object:
    if isinstance(offer, Proposal):
        return offer.findings[0].kind, offer.views
    return offer.finding.lesion if isinstance(offer, Visit) else offer
