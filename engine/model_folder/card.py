"""The model card: what a model was taught, how well it agrees, and what it must not be trusted with."""

from collections.abc import Iterable, Sequence

from engine.cli import RESEARCH_NOTICE
from engine.data.sample import LEVEL
from engine.evaluation.detection import Detection
from engine.evaluation.metrics import METRICS, Report
from engine.evaluation.steadiness import Steadiness
from engine.inference.decoding import never_seen
from engine.model_folder.manifest import Manifest
from engine.tirads import Feature

_DDTI_FEATURES = (Feature.COMPOSITION, Feature.ECHOGENICITY, Feature.MARGIN, Feature.FOCI)
# Kappa for those four features and their mean, measured once on the 314-case subset; not computed by this code.
_DDTI_BASELINES = {
    "21 grey-level statistics": (0.26, 0.20, 0.05, 0.20, 0.18),
    "DINOv2-S": (0.26, 0.15, 0.14, 0.12, 0.17),
    "ResNet-50": (0.17, 0.12, 0.16, 0.04, 0.12),
    "ConvNeXt-T": (0.18, 0.07, 0.13, 0.08, 0.12),
}


def model_card(manifest: Manifest, report: Report, finder: Detection | None, steadiness: Steadiness | None) -> str:
    data = manifest.data
    synthetic = "**Every image was synthetic.** So is every figure below, and the model refuses real images."
    paragraphs = [
        f"# {'CMCNet' if manifest.text_encoder else 'FLaMM-Net'} trained on `{data.name}`",
        f"Suggests ACR TI-RADS features for a boxed thyroid nodule. {RESEARCH_NOTICE} {data.terms}".strip(),
        synthetic if data.synthetic_only else "",
        "## Agreement with the labels",
        f"{report.method}, with shared and near-identical images kept on one side. Epochs and temperatures were "
        "chosen without the tested nodules. After cross-validation, the weights here come from the same procedure on "
        "all the data. Agreement is on the paper's classes, which merge cystic with spongiform and hyperechoic with "
        "isoechoic, and take the highest focus. Intervals are 95%, from resampling patients.",
        _agreement(report),
        *(_beside_baselines(report) if data.name == "DDTI" else ()),
        *(_finding(finder) if manifest.finder else ()),
        *(_steadiness(steadiness) if steadiness else ()),
        "## What it was taught",
        f"{data.nodules} nodules in {data.groups} independent groups, with {data.views} boxed views. {data.credit}",
        _table(["Task", "Labels", "Never seen, so not assessed"], _taught(manifest)),
        f"It started from a model trained on `{data.started_from}`." if data.started_from else "",
        f"The figures come from one {'small public ' if data.name == 'DDTI' else ''}data set. "
        "Agreement on other scanners, patients and readers is unmeasured.",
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


def _finding(finder: Detection | None) -> list[str]:
    if not finder:
        return ["## Finding nodules", "The finder was not measured on this data."]
    figures = finder.dice, finder.recall, finder.precision, finder.recall_at_80_precision
    return [
        "## Finding nodules",
        f"On {finder.images} images of {finder.patients} patients, kept apart from the fit that was measured; the "
        "weights here come from the same procedure on those too. A proposal is right where its box has an IoU of 0.5 "
        f"with a marked one. Dice is by image, against {'outlines' if finder.outlined else 'ellipses in the boxes'}. "
        "Every image had a nodule, so the finder was never taught a normal gland, and may propose a nodule in one.",
        _table(["Dice", "Recall", "Precision", "Best recall at precision 0.80"], [figures]),
    ]


def _steadiness(steadiness: Steadiness) -> list[str]:
    rows = [(change, share, steadiness.levels_changed[change]) for change, share in steadiness.features_changed.items()]
    return [
        "## Steadiness",
        f"On {steadiness.nodules} nodules that the classifier never saw. The share of them flagged as unlike its "
        f"training images is {steadiness.unfamiliar}.",
        _table(["Change", "Share of suggested features that change", "Share of levels that change"], rows),
    ]


def _network(manifest: Manifest) -> str:
    encoder, design = manifest.encoder, manifest.architecture
    tuning = {
        "frozen": "frozen, and is not in this folder",
        "partial": "partly tuned, and only that part is in this folder",
        "full": "fully tuned, and is in this folder",
    }
    sentences = [
        f"The encoder, `{encoder.hub_name or encoder.name}` ({encoder.licence}), is {tuning[design.tuning]}.",
        "Echo statistics join its output." if design.statistics else "",
        f"An ensemble of {manifest.members} networks shares it." if manifest.members > 1 else "",
        f"Training aligned images to captions through frozen `{manifest.text_encoder}`."
        if manifest.text_encoder
        else "",
    ]
    return " ".join(filter(None, sentences))


def _beside_baselines(report: Report) -> list[str]:
    if not all(feature in report.tasks for feature in _DDTI_FEATURES):
        return []
    ours = [report.tasks[feature].reliability.kappa for feature in _DDTI_FEATURES]
    rows = {"**This model**": (*ours, sum(ours) / len(ours)), **_DDTI_BASELINES}
    return [
        "The baselines are logistic regressions on frozen features of the box plus 15%, in 5 x 5-fold "
        "cross-validation by case on a 314-case subset of DDTI. They were measured separately, on other folds.",
        _table(["Kappa", *_DDTI_FEATURES, "mean"], ((name, *(f"{k:.2f}" for k in row)) for name, row in rows.items())),
        "Radiologists agree with each other at about 0.47 on these four features, on other images "
        "(Li et al. 2022, doi 10.3389/fonc.2022.840516).",
    ]


def _taught(manifest: Manifest) -> Iterable[Sequence[str]]:
    untaught = {Feature.SHAPE: "taken from the transverse box instead", LEVEL: "so there is no second opinion"}
    for task in (*Feature, LEVEL):
        if task not in manifest.classes:
            yield task, f"not taught; {untaught.get(task, 'so it is not assessed')}", ""
            continue
        counts = ", ".join(f"{value} {count}" for value, count in manifest.data.class_counts[task].items())
        yield task, counts, "" if task == LEVEL else ", ".join(never_seen(Feature(task), manifest.classes[task]))
