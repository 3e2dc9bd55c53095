"""The jobs of `stn-admin` that work on the labelling set. The app runs the long ones through it too."""

import argparse
import json
from pathlib import Path

from pydantic import TypeAdapter

from engine import cli
from engine.data.formats.export import ExportFormat
from engine.data.layout import Layout
from engine.data.sources import read_dataset
from engine.errors import Problems, UserError
from engine.model_folder.manifest import read_manifest
from engine.progress import progress
from stn_viewer.labelling import export, export_tables
from stn_viewer.labelling.figures import report
from stn_viewer.labelling.figures.paper import load_figures
from stn_viewer.labelling.models.comparison import ModelComparison
from stn_viewer.labelling.models.registry import ModelRegistry
from stn_viewer.labelling.models.runs import ModelRuns
from stn_viewer.labelling.models.training_images import TrainedOn
from stn_viewer.labelling.store import imports
from stn_viewer.labelling.store.intake import ImportedLabels, LabelIntake, default_labeller, holds_labels
from stn_viewer.labelling.store.label_set import LabelSet
from stn_viewer.labelling.store.signed import catch_up
from stn_viewer.labelling.test_set import by_patient
from stn_viewer.wording import counted
from stn_viewer.workspace.layout import TRAINING_FILE
from stn_viewer.workspace.workspace import Workspace

__all__ = ["JOBS", "add_options", "holds_labels", "import_labels"]


def import_labels(workspace: Workspace, options: argparse.Namespace, path: Path) -> list[str]:
    result = ImportedLabels()
    layout = TypeAdapter(Layout).validate_json(options.layout) if options.layout else cli.layout_of(options)
    dataset, labeller = read_dataset(path, layout, result.problems), options.reader or default_labeller(path)
    for note in dataset.notes:
        cli.say(note)
    cli.say(f"Importing {counted(len(dataset.samples), 'nodule')}")
    same_ids = {"same": True, "different": False}.get(options.ids)
    samples = progress("Importing", dataset.samples)
    LabelIntake(workspace).add(
        dataset, samples, labeller, result, model_labelled=options.model_labelled, same_ids=same_ids
    )
    for note in result.notes:
        cli.say(f"{path.name}: {note}")
    counts = {name: getattr(result, name) for name in ("added", "relabelled", "already_there")}
    print(json.dumps({"reader": labeller, **counts, "failed": len(result.problems.found)}))
    return result.problems.found


def _caught_up(workspace: Workspace) -> list[str]:
    catch_up(workspace, problems := Problems())
    return problems.found


def _print(result: object) -> None:
    print(json.dumps(result, ensure_ascii=False, default=str))


def queue(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Add a folder of images to be labelled. It also takes whatever labels `import` does."""
    return import_labels(workspace, options, options.path)


def undo_import(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Undo an import of labels. What readers have done since stays."""
    past = imports.past_imports(workspace)
    if options.list:
        for each in past:
            _print(vars(each))
    elif not past:
        raise UserError("there is no import of labels to undo")
    else:
        _print(vars(imports.undo_import(workspace, options.number or past[0].import_id)))
    return []


def freeze(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Set patients aside, for good, as the test set that models are compared on."""
    failures, label_set = _caught_up(workspace), LabelSet(workspace)
    label_set.freeze_share(options.percent, TrainedOn(ModelRegistry(workspace).in_use()))
    frozen = [case for case in label_set.cases() if case.frozen]
    _print({"frozen_patients": len(by_patient(frozen)), "frozen_nodules": len(frozen)})
    return failures


def rank(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Order the queue by how far a model doubts each label."""
    failures = _caught_up(workspace)
    cli.say("Asking the model")
    _print(ModelRuns(workspace, options.encoder_weights).rank(options.model or ModelRegistry(workspace).in_use()))
    return failures


def dashboard(workspace: Workspace, _options: argparse.Namespace) -> list[str]:
    """Print agreement, outcomes, class counts and correction rates as JSON."""
    figures = load_figures(workspace, problems := Problems())
    found = figures.dashboard
    result = {
        "stages": {stage: len(cases) for stage, cases in found.stages.items()},
        "frozen": found.frozen,
        "model_labelled": figures.model_labelled,
        "agreement": [
            {"between": pair, **{name: {"kappa": each.kappa, "cases": each.cases} for name, each in features.items()}}
            for pair, features in found.pairs.items()
        ],
        "class_counts": {
            name: {value: len(own) for value, own in each.items()} for name, each in found.classes.items()
        },
        "corrections": vars(found.corrections),
        "random_sample": vars(found.sampled) | {"interval": found.sampled.interval},
    }
    print(json.dumps(result | report.as_json(figures, {}), indent=2, ensure_ascii=False))
    return problems.found


def export_figures(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Write OUT/report.html, with agreement and outcomes for a paper."""
    path, readers = report.write_report(workspace, options.out, problems := Problems())
    _print({"report": path, "readers": {number: name for name, number in readers.items()}})
    return problems.found


def export_labels(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Write OUT/labels.csv and its images, de-identified, for `python -m engine.train`; or another --format."""
    choices = {"identified": options.identified, "kind": options.format, "kept_columns": options.keep_column}
    about = export.export_labels(workspace, options.out, **choices)
    for note in about["notes"]:
        cli.say(note)
    if not about["de_identified"]:
        cli.say("This export is not de-identified.")
    _print({name: about[name] for name in ("version", "nodules", "frozen_nodules", "left_out")})
    return []


def export_key(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Write the table from every export's pseudonyms back to ids. Keep it apart from the exports."""
    if options.file.exists():
        raise UserError(f"{options.file} is there already; choose a new name")
    _print({"key": options.file, "rows": export_tables.write_key(workspace, options.file)})
    return []


def _report(workspace: Workspace, options: argparse.Namespace, comparison: ModelComparison) -> None:
    if options.name:
        ModelRegistry(workspace).rename(comparison.new, options.name)
    print(comparison.model_dump_json())
    cli.say(comparison.summary)


def update_model(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Train the model in use further on the labels, and compare the result with it. It is not promoted."""
    failures = _caught_up(workspace)
    if not options.config and (saved := workspace.home / TRAINING_FILE).exists():
        options.config = saved
    recipe = [f"--{name}={value}" for name in ("preset", "config") if (value := getattr(options, name))]
    recipe += [f"--set={setting}" for setting in options.set]
    _report(workspace, options, ModelRuns(workspace, options.encoder_weights).update(recipe, afresh=options.afresh))
    return failures


def compare(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Compare a model folder with the model in use, on the frozen test set."""
    failures = _caught_up(workspace)
    _report(workspace, options, ModelRuns(workspace, options.encoder_weights).compare(options.model))
    return failures


def models(workspace: Workspace, _options: argparse.Namespace) -> list[str]:
    """List the workspace's models, with their folders and history."""
    for each in ModelRegistry(workspace).models():
        _print({name: value for name, value in vars(each).items() if name != "comparison"})
    return []


def promote(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Put the model that was last compared into use."""
    if not (comparison := ModelRegistry(workspace).latest()):
        raise UserError("no model has been compared; run `stn-admin update-model` or `stn-admin compare MODEL`")
    ModelRegistry(workspace).promote(comparison, anyway=options.anyway)
    cli.say(comparison.summary)
    _print({"model": comparison.new})
    return []


def roll_back(workspace: Workspace, _options: argparse.Namespace) -> list[str]:
    """Go back to the model that was in use before the last promotion."""
    (registry := ModelRegistry(workspace)).roll_back()
    _print({"model": read_manifest(registry.in_use())[1]})
    return []


JOBS = (
    *(queue, undo_import, freeze, rank, dashboard, export_labels, export_key, export_figures),
    *(update_model, compare, models, promote, roll_back),
)


def add_options(jobs: dict[object, argparse.ArgumentParser]) -> None:
    jobs[queue].add_argument("path", type=Path, metavar="PATH")
    jobs[queue].add_argument("--reader", metavar="NAME", help="whose labels they are (default: the folder's name)")
    cli.add_layout_options(jobs[queue])
    for importing in (jobs[queue], next(parser for parser in jobs.values() if parser.prog.endswith(" import"))):
        importing.add_argument("--model-labelled", action="store_true", help="a model gave these labels")
        importing.add_argument(
            "--ids",
            choices=["same", "different"],
            help="whether rows without images are the nodules that have their ids (default: by outcomes and sizes)",
        )
        importing.add_argument("--layout", help=argparse.SUPPRESS)  # the import dialog's answers, as JSON
    jobs[undo_import].add_argument("number", nargs="?", type=int, metavar="N", help="default: the latest")
    jobs[undo_import].add_argument("--list", action="store_true", help="list the imports, and undo none")
    jobs[freeze].add_argument("--percent", type=int, default=20, help="of all patients (default 20)")
    jobs[rank].add_argument("--model", type=Path, metavar="DIR", help="a model folder (default: the one in use)")
    for job in (export_labels, export_figures):
        jobs[job].add_argument("out", type=Path, metavar="OUT")
    jobs[export_labels].add_argument("--identified", action="store_true", help="real ids, and the original files")
    jobs[export_labels].add_argument("--format", type=ExportFormat, choices=list(ExportFormat), help="default: a table")
    jobs[export_labels].add_argument(
        "--keep-column", action="append", default=[], metavar="HEADING", help="one of your own, uncoded; repeatable"
    )
    jobs[export_key].add_argument("file", type=Path, metavar="FILE")
    jobs[update_model].add_argument("--preset", metavar="NAME", help="as for engine.train")
    jobs[update_model].add_argument("--afresh", action="store_true", help="do not carry on from the model in use")
    cli.add_recipe_options(jobs[update_model])
    jobs[compare].add_argument("model", type=Path, metavar="MODEL")
    for job in (update_model, compare):
        jobs[job].add_argument("--name", help="what to call the new model")
    jobs[promote].add_argument("--anyway", action="store_true", help="even if it is not clearly better")
    for job in (rank, update_model, compare):
        cli.add_encoder_option(jobs[job])
