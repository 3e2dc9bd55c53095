"""The paper's figures as tables of text, which the dashboard shows and the HTML report holds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from engine.cli import check_unused
from engine.errors import Problems, UserError
from engine.evaluation.agreement import Agreement, Categorical
from engine.evaluation.metrics import Estimate
from engine.evaluation.outcomes import Share
from engine.evaluation.page import Page
from stn_viewer.labelling.figures.paper import Figures, load_figures
from stn_viewer.wording import counted
from stn_viewer.workspace.workspace import Workspace

_NONE = "–"


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]


def reader_numbers(figures: Figures) -> dict[str, str]:
    """What the report calls each reader. A table's name, which is the default reader, may be a patient's."""
    readers = [rater.name for rater in figures.raters if rater.is_a_reader]
    return {name: f"Reader {number}" for number, name in enumerate(readers, 1)}


def tables(figures: Figures, names: Mapping[str, str]) -> Iterator[Table]:
    """`names` replace the readers' own."""
    for reads, agreement in figures.agreement.items():
        if agreement.cases:
            yield from _agreement_tables(reads, agreement, figures.dependent_reads)
    if figures.raters:
        yield from _outcome_tables(figures, names)


def as_json(figures: Figures, names: Mapping[str, str]) -> dict[str, Any]:
    outcomes = [{"rater": _named(each.name, each.is_a_reader, names), **vars(each.accuracy)} for each in figures.raters]
    return dict(to_jsonable_python({"between_readers": figures.agreement, "outcomes": outcomes}))


def write_report(workspace: Workspace, out: Path, problems: Problems) -> tuple[Path, dict[str, str]]:
    """Gives the HTML file, and what it calls each reader."""
    check_unused(out)
    figures = load_figures(workspace, problems)
    if not (found := list(tables(figures, names := reader_numbers(figures)))):
        raise UserError("there is nothing to report: no nodule has two independent reads, or a read and an outcome")
    page = Page("Agreement and outcomes", synthetic=figures.synthetic)
    for table in found:
        page.heading(table.title)
        page.paragraph(table.note)
        page.table(table.header, table.rows)
    workspace.log("exported figures", to=str(out.absolute()))
    return page.save(out, as_json(figures, names)), names


def _agreement_tables(reads: str, agreement: Agreement, dependent: int) -> Iterator[Table]:
    figures: dict[str, Categorical] = {feature.capitalize(): each for feature, each in agreement.features.items()}
    figures |= {f"Foci: {kind.replace('_', ' ')}": each for kind, each in agreement.foci.items()}
    figures |= {"Level, with quadratic weights": agreement.level, "FNA by ACR": agreement.fna}
    note = f"{counted(agreement.readers, 'reader')}, on {counted(agreement.cases, 'nodule')} that two or more read."
    if dependent:
        note += f" Left out: {counted(dependent, 'read')} made with other answers in sight."
    yield Table(
        f"Agreement: {reads.lower()}",
        note,
        ["Answer", "Nodules", "Pairs that agree", "Fleiss's kappa", "Gwet's AC1"],
        [
            [name, f"{each.cases:,}", _percent(each.observed), _figure(each.kappa), _figure(each.ac1)]
            for name, each in figures.items()
            if each.cases
        ],
    )
    sizes, boxes, outlines = agreement.sizes, agreement.box_iou, agreement.outline_dice
    measures = (
        ("Mean difference in size, mm", sizes.cases, sizes.mean_difference_mm),
        ("95% limit of a difference, mm", sizes.cases, sizes.limit_mm),
        ("Intraclass correlation of sizes", sizes.cases, sizes.icc),
        ("Overlap of boxes, IoU", boxes.cases, boxes.mean),
        ("Overlap of outlines, Dice", outlines.cases, outlines.mean),
    )
    if rows := [[name, f"{cases:,}", _figure(figure)] for name, cases, figure in measures if cases]:
        note = "A box or outline counts only if its reader had seen no other. Sizes are typed, measured or imported."
        yield Table(f"Sizes and outlines: {reads.lower()}", note, ["Measure", "Nodules", "Value"], rows)


def _outcome_tables(figures: Figures, names: Mapping[str, str]) -> Iterator[Table]:
    raters = [(_named(each.name, each.is_a_reader, names), each.accuracy, each.scored) for each in figures.raters]
    note = (
        f"{counted(figures.with_outcome, 'nodule')} with an outcome. Advice to biopsy is the positive test, and the "
        "AUC is of the points or categories. A reader's row is ACR's advice for their own answers, and a risk "
        "system's row is for the settled label or, where there is none, one reader's at random. The model never "
        "answers for a nodule that it trained on."
    )
    if figures.read_after_biopsy:
        note += f" Perhaps read with the result already known: {counted(figures.read_after_biopsy, 'nodule')}."
    if figures.model_labelled:
        note += f" Model-labelled, and so in no risk system's row: {counted(figures.model_labelled, 'nodule')}."
    header = ["Rater", "Nodules", "Malignant", "AUC", "Sensitivity", "Specificity", "PPV", "NPV", "Biopsies avoided"]
    rows = [
        [
            *(name, f"{own.cases:,}", f"{own.malignant:,}"),
            _figure(own.auc) + (f", of {scored:,}" if own.auc and scored < own.cases else ""),
            *map(_share, (own.sensitivity, own.specificity, own.ppv, own.npv, own.biopsies_avoided)),
        ]
        for name, own, scored in raters
    ]
    yield Table("Outcomes", note, header, rows)
    by_level = [
        [name, level, f"{share.of:,}", f"{share.count:,}", _percent(share.rate)]
        for name, own, _ in raters
        for level, share in own.by_level.items()
    ]
    note = "Only nodules with an outcome are counted, so these rates are higher than among all the nodules scanned."
    yield Table("Malignancy by level", note, ["Rater", "Level", "Nodules", "Malignant", "Share"], by_level)


def _named(name: str, is_a_reader: bool, names: Mapping[str, str]) -> str:
    return names.get(name, name) if is_a_reader else name


def _figure(estimate: Estimate | None) -> str:
    return str(estimate or _NONE)


def _percent(estimate: Estimate | None) -> str:
    return f"{estimate.value:.0%} ({estimate.interval[0]:.0%} to {estimate.interval[1]:.0%})" if estimate else _NONE


def _share(share: Share) -> str:
    return f"{_percent(share.rate)}, {share.count:,} of {share.of:,}" if share.of else _NONE
