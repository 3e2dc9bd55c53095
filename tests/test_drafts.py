"""Any read, however unfinished, has a draft whose impression holds what is suspicious."""

from datetime import date

from hypothesis import given
from hypothesis import strategies as st

from engine.imaging.scan import Identity
from engine.tirads import Advice, Feature, Location, Size, choices
from engine.tirads.cytology import Bethesda, Biopsy
from engine.tirads.lymph_nodes import NodeFeature, NodeSuspicion
from engine.tirads.special_cases import SpecialCase
from engine.tirads.systems import SYSTEMS
from stn_viewer.demo import fill_demo
from stn_viewer.reading.assessment import assess_nodules, suspicion_of
from stn_viewer.reading.finding import NODE_FEATURES, Finding, Kind, Presence
from stn_viewer.reading.measurement import Axis, Measurement, SizeSource
from stn_viewer.reading.neck import Neck
from stn_viewer.reading.read import Read
from stn_viewer.reading.store.reads import ReadingStore
from stn_viewer.reading.study import OpenStudy, RecordedBiopsy, Visit
from stn_viewer.reporting.draft import compose
from stn_viewer.reporting.report import report_of
from stn_viewer.reporting.settings import ReportSettings
from stn_viewer.reporting.signing import all_checks, signed_report
from stn_viewer.reporting.store import reports_in_force
from stn_viewer.studies.records import Status, StudySummary

features = {str(feature): st.sampled_from(choices(feature)) for feature in Feature}
sizes = st.dictionaries(st.sampled_from(list(Axis)), st.integers(20, 400).map(Size), max_size=5)


@st.composite
def findings(draw, number, kind):
    descriptors = draw(st.fixed_dictionaries(features) | st.fixed_dictionaries({}, optional=features))
    if kind is Kind.NODE:
        descriptors = {NODE_FEATURES: "+".join(draw(st.sets(st.sampled_from(list(NodeFeature)), max_size=2)))}
    return Finding(
        f"1.{number}",
        number,
        kind,
        draw(st.sampled_from([Presence.SEEN] * 4 + list(Presence))),
        descriptors=descriptors,
        location=draw(st.sampled_from([*Location, None])),
        override=draw(st.sampled_from([None] * 6 + [Advice.NONE, Advice.FOLLOW, Advice.FNA])),
    ).with_sizes(*(Measurement(axis, size, SizeSource.TYPED) for axis, size in draw(sizes).items()))


@st.composite
def studies(draw):
    kinds = draw(st.lists(st.sampled_from([Kind.NODULE] * 4 + [Kind.NODE, Kind.BED, Kind.PARATHYROID]), max_size=5))
    today, visits = {}, []
    for number, kind in enumerate(kinds, 1):
        if draw(st.integers(0, 5)) < 5:
            today[number] = draw(findings(number, kind))
        for year in draw(st.sets(st.integers(2018, 2024), max_size=2)):
            results = draw(st.lists(st.sampled_from([None, *Bethesda]), max_size=1))
            biopsies = tuple(RecordedBiopsy(1, Biopsy(date(year, 6, 1), each), "reader") for each in results)
            visits.append(Visit(year, date(year, 1, 1), draw(findings(number, kind)), "reader", biopsies=biopsies))
    summary = StudySummary(1, Identity(study_date=date(2025, 1, 1)), "a.dcm", True, Status.IN_PROGRESS)
    neck = Neck(special_cases=tuple(draw(st.sets(st.sampled_from(list(SpecialCase)), max_size=1))))
    system = draw(st.sampled_from(list(SYSTEMS.values())))
    return OpenStudy(
        summary, {}, Read(today, neck=neck), visits=tuple(sorted(visits, key=lambda v: v.day)), system=system
    )


@given(studies())
def test_whatever_is_suspicious_reaches_the_impression(study):
    draft = compose(study, ReportSettings())
    report = signed_report(study, draft, ReportSettings(), "reader", "", ())
    all_checks(study, draft)
    named = [*study.findings(Kind.BED).values(), *(visit.finding for visit in study.awaited)]
    named += [node for node in study.findings(Kind.NODE).values() if suspicion_of(node) is NodeSuspicion.SUSPICIOUS]
    for nodule in assess_nodules(study).values():
        categories = [nodule.assessment.category, *(scan.category for scan in nodule.history.earlier)]
        worst = [each for each in categories if each and each.highly_suspicious]
        if worst or nodule.plan.grown or nodule.plan.biopsy or nodule.plan.advice is Advice.FNA:
            named.append(nodule.finding)
    assert [finding for finding in named if study.title(finding) not in report.impression] == []
    assert draft.omitted == ()
    assert not any(slip in report.text for slip in ("None,", " None ", "  ", "..", " ,", "()"))


def test_the_demo_has_its_signed_reports_and_is_filled_only_once(workspace):
    start, store = fill_demo(workspace), ReadingStore(workspace)
    signed = reports_in_force(workspace)
    impressions = "\n".join(report_of(store.open(study_id).versions[0]).impression for _, study_id in signed)
    for phrase in ("The thyroid is normal", "Multinodular goitre", "Suspicious node", "increased by 94% in 19 months"):
        assert phrase in impressions
    assert (fill_demo(workspace), reports_in_force(workspace)) == (start, signed)
    assert not store.open(start).locked
