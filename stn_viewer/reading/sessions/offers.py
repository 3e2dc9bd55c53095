"""What the open study offers the reader next: the scanner's proposals, and then the earlier lesions to account for."""

from dataclasses import replace

from psygnal import Signal

from stn_viewer.reading.finding import FindingView, Kind
from stn_viewer.reading.proposals import Proposal, proposals_for, unmeasured
from stn_viewer.reading.read import Read
from stn_viewer.reading.sessions.reading import ReadingSession
from stn_viewer.reading.study import Visit

Offer = Proposal | Visit | FindingView  # the last is a place that the finder points out


class Offers:
    changed = Signal()

    def __init__(self, session: ReadingSession) -> None:
        self.session = session
        self.waiting: list[Offer] = []
        session.changed.connect(self._follow)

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

    def skip(self, *offers: Proposal | FindingView) -> None:
        """Until the study is opened again."""
        if self.session.study:
            self.session.study.skipped |= {each.views if isinstance(each, Proposal) else each for each in offers}
        self._follow()

    def _follow(self) -> None:
        session, study = self.session, self.session.study
        if session.is_dragging:
            return
        offers: list[Offer] = []
        if study and session.can_edit:
            offers = list(study.awaited)
            if not session.station.blind:  # the others are the sonographer's and the model's
                offers = [*proposals_for(study), *offers, *unmeasured(study)]
        if offers != self.waiting:
            self.waiting = offers
            self.changed.emit()
