"""The model card: what a model was taught, how well it agrees, and what it must not be trusted with."""

from collections.abc import Iterable, Sequence

from engine.cli import RESEARCH_NOTICE
from engine.data.sample import LEVEL
from engine.evaluation.assessment import Assessment, figure_rows
from engine.evaluation.metrics import METRICS, Report
from engine.evaluation.steadiness import Steadiness
from engine.inference.decoding import never_seen
from engine.model_folder.manifest import ConventionSpec, Credit, Manifest, RiskSpec
from engine.models.finder import FINDER_ENCODER
from engine.records import Record
from engine.tirads import Feature


class ConventionFigures(Record):
    report: Report
    report_without: Report  # of the network's own answers, on the same nodules


class Figures(Record):
    report: Report | None  # agreement with the main data set's labels
    conventions: list[ConventionFigures]
    tests: list[Assessment]
    kept_back: list[Assessment]  # on nodules of the training sets
    steadiness: Steadiness | None
    test_sets: list[Credit]


def model_card(manifest: Manifest, figures: Figures) -> str:
    data = manifest.data
    synthetic = "**Every image was synthetic.** So is every figure below, and the model refuses real images."
    paragraphs = [
        f"# {'CMCNet' if manifest.text_encoder else 'FLaMM-Net'} trained on `{data.name}`",
        f"Suggests ACR TI-RADS features for a boxed thyroid nodule. {RESEARCH_NOTICE} {data.terms}".strip(),
        synthetic if data.synthetic_only else "",
        "Intervals are 95%, from resampling patients, or images where the data names no patient. Shared and "
        "near-identical images were kept on one side of every split.",
        *_unseen(figures),
        *_main_agreement(manifest, figures.report),
        *(text for pair in zip(manifest.conventions, figures.conventions, strict=False) for text in _convention(*pair)),
        *(_risk(manifest.risk) if manifest.risk else ()),
        "## What it was taught",
        f"`{data.name}` gave {data.nodules} nodules in {data.groups} separate groups, with {data.views} boxed views.",
        _table(["Task", "Labels", "Never seen, so not assessed"], _taught(manifest)),
        f"It started from a model trained on `{data.started_from}`." if data.started_from else "",
        "Agreement on scanners, patients and readers other than those above is unmeasured.",
        "## Credits",
        _credits(manifest, figures.test_sets),
        "## Network",
        _network(manifest),
    ]
    return "\n\n".join(paragraph.strip() for paragraph in paragraphs if paragraph)


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))


def _agreement(report: Report) -> str:
    shown = ("kappa", "balanced_accuracy", "calibration_error")
    rows = [(task, own.cases, *map(own.metrics.get, shown)) for task, own in report.tasks.items()]
    return _table(
        ["Task", "Nodules", *(METRICS[name] for name in shown)], [*rows, ("mean", "", *map(report.mean.get, shown))]
    )


def _unseen(figures: Figures) -> list[str]:
    assessments = [
        *figures.tests,
        *(each.model_copy(update={"name": f"{each.name}, kept back"}) for each in figures.kept_back),
        Assessment(name="Kept back", steadiness=figures.steadiness),
    ]
    if not (rows := [(each.name, *row) for each in assessments for row in figure_rows(each)]):
        return []
    left_out = "; ".join(f"{each.name}, {each.seen} and {each.declined}" for each in figures.tests if each.unfamiliar)
    return [
        "## On images that it never saw",
        _table(["Data", "Figure", "Value"], rows),
        "A proposal of the finder is right where its box has an IoU of 0.5 with a marked one. Dice is by image, and is "
        "0 where nothing is proposed. Rows marked as kept back are from patients of a training set that did not train "
        "that network.",
        left_out and f"Nodules were left out if the model had seen them, or if it declined them: {left_out}.",
    ]


def _main_agreement(manifest: Manifest, report: Report | None) -> list[str]:
    heading = f"## Agreement with {manifest.data.labels or 'the labels'}"
    if not report:
        return [heading, "This run did not change or measure the features. The starting model's card has the figures."]
    refitted = "cross-validation" in report.method
    return [
        heading,
        f"{report.method}. Epochs and temperatures were chosen without the tested nodules. "
        + ("The weights here come from the same procedure on all the data. " if refitted else "")
        + "Agreement is on the paper's classes, which merge cystic with spongiform and hyperechoic with isoechoic, "
        "and take the highest focus.",
        _agreement(report),
    ]


def _convention(spec: ConventionSpec, figures: ConventionFigures) -> list[str]:
    return [
        f"## Agreement with {spec.labels}",
        f"{spec.name} is labelled differently, so the model has a second set of answers, which it gives for images "
        f"with that set's proportions and look. The encoder never learned from these labels. {figures.report.method}, "
        "which includes recognising the scanner:",
        _agreement(figures.report),
        f"The network's own answers agree with these labels at a mean kappa of {figures.report_without.mean['kappa']}. "
        "Expect nearer that with such readers on another scanner.",
    ]


def _risk(risk: RiskSpec) -> list[str]:
    if not risk.measured_on:
        verdict = "It was not tried on a test set, so the app does not show its band."
    elif risk.holds_up:
        verdict = f"It held up on every test set, so the app shows its band, with the ratio from {risk.measured_on}."
    else:
        verdict = "It did not hold up on every test set, so the app does not show its band."
    return [
        "## Risk score",
        f"The score is low below {risk.cuts[0]:.2f}, and high from {risk.cuts[1]:.2f}. It is not the chance of cancer "
        f"in a clinic, where far fewer nodules are malignant than in most training sets. {verdict}",
    ]


def _credits(manifest: Manifest, test_sets: Sequence[Credit]) -> str:
    data = manifest.data
    trained = [Credit(name=data.name, credit=data.credit), *data.others]
    lines = [f"- Trained on `{each.name}`. {each.credit}" for each in trained]
    lines += [f"- Tested on `{each.name}`. {each.credit} {each.terms}" for each in test_sets]
    return "\n".join(line.strip() for line in lines)


def _network(manifest: Manifest) -> str:
    encoder, design = manifest.encoder, manifest.architecture
    tuning = {
        "frozen": "frozen, and is not in this folder",
        "partial": "partly tuned, and only that part is in this folder",
        "full": "fully tuned from those weights, and is in this folder",
    }
    sentences = [
        f"The encoder, `{encoder.hub_name or encoder.name}` ({encoder.licence}), is {tuning[design.tuning]}.",
        "Echo statistics join its output." if design.statistics else "",
        f"An ensemble of {manifest.members} networks shares it." if manifest.members > 1 else "",
        f"Training aligned images to captions through frozen `{manifest.text_encoder}`."
        if manifest.text_encoder
        else "",
        f"The finder's two networks were tuned from `{FINDER_ENCODER.hub_name}` ({FINDER_ENCODER.licence})."
        if manifest.finder and not manifest.finder.channels
        else "",
    ]
    return " ".join(filter(None, sentences))


def _taught(manifest: Manifest) -> Iterable[Sequence[str]]:
    untaught = {Feature.SHAPE: "measured in the transverse view instead", LEVEL: "so there is no second opinion"}
    for task in (*Feature, LEVEL):
        if task not in manifest.classes:
            yield task, f"not taught; {untaught.get(task, 'so it is not assessed')}", ""
            continue
        counts = ", ".join(f"{value} {count}" for value, count in manifest.data.class_counts[task].items())
        yield task, counts, "" if task == LEVEL else ", ".join(never_seen(Feature(task), manifest.classes[task]))
