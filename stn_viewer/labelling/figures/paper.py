"""The figures that a paper reports: agreement between all the readers, and each rater against the outcomes."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from engine.errors import Problems, UserError
from engine.evaluation.agreement import Agreement, Overlap, Rating, SizeAgreement, measure_agreement
from engine.evaluation.outcomes import Accuracy, Call, acr_call, measure_outcomes
from engine.imaging.geometry import Box, Point
from engine.tirads import Advice
from engine.tirads.systems import SYSTEMS, RiskSystem
from stn_viewer.labelling.case import Case
from stn_viewer.labelling.figures.dashboard import Dashboard, dashboard
from stn_viewer.labelling.labels import Kind, Stage, Verdict, Vote, standing
from stn_viewer.labelling.queue_order import Opinion
from stn_viewer.labelling.store.biopsies import Biopsied, biopsied_cases, with_biopsies
from stn_viewer.labelling.store.label_set import LabelSet
from stn_viewer.labelling.store.signed import catch_up
from stn_viewer.labelling.test_set import patient_numbers
from stn_viewer.labelling.visibility import why_answers_hidden
from stn_viewer.workspace.workspace import Workspace

BLIND, INDEPENDENT = "Blind reads", "Independent reads, with or without the model"
SIGNED, MODEL_FEATURES, MODEL_RISK = "Reports as signed", "The model's features, by ACR", "The model's risk score"


@dataclass(frozen=True)
class Rater:
    name: str
    is_a_reader: bool
    accuracy: Accuracy
    scored: int  # the nodules in its AUC


@dataclass(frozen=True)
class Figures:
    dashboard: Dashboard
    agreement: dict[str, Agreement]  # by the kind of read
    raters: list[Rater]
    dependent_reads: int  # made with another reader's answers in sight, and so in no figure
    with_outcome: int
    read_after_biopsy: int
    model_labelled: int
    synthetic: bool


def load_figures(workspace: Workspace, problems: Problems) -> Figures:
    if reason := why_answers_hidden(workspace.user, workspace.blind):
        raise UserError(reason)
    catch_up(workspace, problems)
    label_set, biopsied = LabelSet(workspace), biopsied_cases(workspace)
    cases, votes, opinions = with_biopsies(label_set.cases(), biopsied), label_set.votes(), label_set.opinions()
    patients = patient_numbers(cases)
    cast = [(case, vote) for case in cases for vote in votes.get(case.case_id, ())]
    reads = [(vote, _rating(case, vote, patients[case.case_id])) for case, vote in cast if vote.is_independent]
    agreement = {BLIND: _agreement([rating for vote, rating in reads if not vote.saw_model])}
    times_read = Counter(rating.case for _, rating in reads)
    if any(vote.saw_model and times_read[rating.case] > 1 for vote, rating in reads):
        agreement[INDEPENDENT] = _agreement([rating for _, rating in reads])
    diagnosed = {case.case_id: _with_a_label(case, votes.get(case.case_id, [])) for case in cases if case.outcome}
    calls = [*_readers_calls(reads, diagnosed), *_other_calls(diagnosed, patients, biopsied, opinions)]
    suggested = {case_id: opinion.findings for case_id, opinion in opinions.items()}
    return Figures(
        dashboard(cases, votes, suggested, label_set.skipped()),
        agreement,
        [
            Rater(name, is_a_reader, measure_outcomes(own), sum(call.score is not None for call in own))
            for name, is_a_reader, own in calls
            if own
        ],
        dependent_reads=sum(vote.saw_others and vote.kind is Kind.READ for _, vote in cast),
        with_outcome=len(diagnosed),
        read_after_biopsy=sum(each.read_afterwards for each in biopsied.values()),
        model_labelled=sum(case.model_labelled for case in cases),
        synthetic=label_set.is_all_synthetic(),
    )


def _agreement(ratings: Sequence[Rating]) -> Agreement:
    """Sizes, boxes or outlines that never differ at all were copied to each reader's table, and were not measured."""
    found = measure_agreement(ratings)
    difference = found.sizes.mean_difference_mm
    boxes, outlines = (
        Overlap(0) if each.mean and each.mean.value == 1 else each for each in (found.box_iou, found.outline_dice)
    )
    sizes = SizeAgreement(0) if difference and difference.value == 0 else found.sizes
    return replace(found, sizes=sizes, box_iou=boxes, outline_dice=outlines)


def _with_a_label(case: Case, votes: Sequence[Vote]) -> Case:
    """An unsettled case takes one reader's answers, at random. Leaving it out would leave only the easy nodules."""
    live = [vote for vote in standing(votes) if vote.verdict is Verdict.CONFIRMED and vote.label.has_answers]
    if case.label or case.stage is Stage.UNUSABLE or not live:
        return case
    return replace(case, label=live[int(case.random_key * len(live))].label)


def _rating(case: Case, vote: Vote, patient: int) -> Rating:
    """A box that was given or proposed says nothing about how alike two people draw."""
    label = vote.label
    drawn = {} if vote.saw_box else dict(enumerate(label.markings))
    boxes: dict[Hashable, Box] = {place: each.box for place, each in drawn.items() if each.box}
    outlines: dict[Hashable, Sequence[Point]] = {place: each.outline for place, each in drawn.items() if each.outline}
    return Rating(case.case_id, vote.reader, patient, label.findings, label.size, label.level, boxes, outlines)


def _readers_calls(
    reads: Sequence[tuple[Vote, Rating]], diagnosed: Mapping[int, Case]
) -> Iterator[tuple[str, bool, list[Call]]]:
    calls = defaultdict[str, dict[object, Call]](dict)  # by reader and case, so that a nodule counts once
    for _, rating in reads:
        if isinstance(rating.case, int) and (case := diagnosed.get(rating.case)) and case.outcome and rating.acr_level:
            calls[rating.reader][rating.case] = acr_call(rating, case.outcome)
    return ((reader, True, list(calls[reader].values())) for reader in sorted(calls))


def _other_calls(
    diagnosed: Mapping[int, Case],
    patients: Mapping[int, int],
    biopsied: Mapping[int, Biopsied],
    opinions: Mapping[int, Opinion],
) -> Iterator[tuple[str, bool, list[Call]]]:
    calls = {
        name: list[Call]()
        for name in (SIGNED, *(system.name for system in SYSTEMS.values()), MODEL_FEATURES, MODEL_RISK)
    }
    for case_id, case in diagnosed.items():
        assert case.outcome
        patient, signed, opinion = patients[case_id], biopsied.get(case_id), opinions.get(case_id)
        if signed and signed.category:
            calls[SIGNED].append(Call(case.outcome, patient, signed.category, signed.rank, _is_fna(signed.advice)))
        for system in SYSTEMS.values():
            if call := _by_system(system, case, patient, signed):
                calls[system.name].append(call)
        if opinion:
            rating = Rating(case_id, "", patient, opinion.findings, case.label.size if case.label else None)
            calls[MODEL_FEATURES] += [acr_call(rating, case.outcome)] if rating.acr_level else []
            calls[MODEL_RISK] += [] if opinion.risk is None else [Call(case.outcome, patient, score=opinion.risk)]
    return ((name, False, own) for name, own in calls.items())


def _by_system(system: RiskSystem, case: Case, patient: int, signed: Biopsied | None) -> Call | None:
    """On the case's current label, if people gave it. A signed read may also have answered the system's questions."""
    if not (case.label and case.outcome) or case.model_labelled:
        return None
    features = {str(feature): value for feature, value in case.label.findings.known().items()}
    assessment = system.assess({**(signed.finding.descriptors if signed else {}), **features}, case.label.size)
    if not (category := assessment.category):
        return None
    place = system.categories.index(system.category(category.name)) if category.classified else None
    score = place if assessment.points is None else assessment.points
    advice = (assessment.fallback or assessment).advice  # as the app advises where the system has no category
    return Call(case.outcome, patient, category.label, score if category.classified else None, _is_fna(advice))


def _is_fna(advice: Advice | None) -> bool | None:
    """Where a guideline says to consider a biopsy, that counts as one, so that no system looks thriftier than it is."""
    return None if advice in (None, Advice.SIZE_NEEDED, Advice.CONFLICT) else advice in (Advice.FNA, Advice.CONSIDER)
