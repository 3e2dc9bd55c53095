"""The jobs of `stn-admin` that work on the labelling set. The app runs the long ones through it too."""

import argparse
import json
from pathlib import Path

from engine import cli
from engine.data.sources import TABLE_NAME, read_dataset
from engine.errors import Problems, UserError
from engine.model_folder.manifest import read_manifest, seen_images
from engine.progress import progress
from stn_viewer.labelling.export import export_labels as write_export
from stn_viewer.labelling.models.comparison import ModelComparison
from stn_viewer.labelling.models.registry import ModelRegistry
from stn_viewer.labelling.models.runs import ModelRuns
from stn_viewer.labelling.store.intake import ImportedLabels, LabelIntake, holds_labels
from stn_viewer.labelling.store.label_set import LabelSet
from stn_viewer.labelling.store.signed import adopt_signed
from stn_viewer.labelling.test_set import by_patient, to_freeze
from stn_viewer.studies.staging import readable
from stn_viewer.wording import counted
from stn_viewer.workspace.layout import TRAINING_FILE
from stn_viewer.workspace.workspace import Workspace

__all__ = ["JOBS", "add_options", "holds_labels", "import_labels"]


def import_labels(workspace: Workspace, options: argparse.Namespace, path: Path) -> list[str]:
    result = ImportedLabels()
    dataset = read_dataset(path, cli.layout_of(options), result.problems)
    for note in dataset.notes:
        cli.say(note)
    # Two readers' tables often have one name, in two folders.
    whole = path.resolve() / TABLE_NAME if dataset.name == TABLE_NAME and path.is_dir() else path.resolve()
    labeller = options.reader or readable(f"{whole.parent.name}/{whole.name}" if whole.is_file() else whole.name)
    cli.say(f"Importing {counted(len(dataset.samples), 'nodule')}")
    LabelIntake(workspace).add(dataset, progress("Importing", dataset.samples), labeller, result)
    LabelSet(workspace).freeze_newcomers()
    counts = {name: getattr(result, name) for name in ("added", "relabelled", "already_there")}
    print(json.dumps({"reader": labeller, **counts, "failed": len(result.problems.found)}))
    return result.problems.found


def _catch_up(workspace: Workspace) -> list[str]:
    adopt_signed(workspace, problems := Problems())
    return problems.found


def _refuse_if_blind(workspace: Workspace) -> None:
    if workspace.blind:
        raise UserError("you are in blind mode, and this would show other readers' answers; turn it off in the app")


def freeze(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Set patients aside, for good, as the test set that models are compared on."""
    failures, label_set = _catch_up(workspace), LabelSet(workspace)
    label_set.freeze(to_freeze(label_set.cases(), options.percent, seen_images(ModelRegistry(workspace).in_use())))
    frozen = [case for case in label_set.cases() if case.frozen]
    print(json.dumps({"frozen_patients": len(by_patient(frozen)), "frozen_nodules": len(frozen)}))
    return failures


def rank(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Order the queue by how far a model doubts each label."""
    failures = _catch_up(workspace)
    cli.say("Asking the model")
    print(
        json.dumps(
            ModelRuns(workspace, options.encoder_weights).rank(options.model or ModelRegistry(workspace).in_use())
        )
    )
    return failures


def dashboard(workspace: Workspace, _options: argparse.Namespace) -> list[str]:
    """Print agreement, class counts and correction rates as JSON."""
    _refuse_if_blind(workspace)
    failures, found = _catch_up(workspace), LabelSet(workspace).dashboard()
    report = {
        "stages": {stage: len(cases) for stage, cases in found.stages.items()},
        "frozen": found.frozen,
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
    print(json.dumps(report, indent=2, ensure_ascii=False))
    return failures


def export_labels(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Write OUT/labels.csv and its images, de-identified, for `python -m engine.train`."""
    about = write_export(workspace, options.out, identified=options.identified)
    print(json.dumps({name: about[name] for name in ("version", "nodules", "frozen_nodules", "left_out")}))
    if not options.identified:
        cli.say("Text can lie inside the scan too: look over the images before they leave.")
    return []


def _report(comparison: ModelComparison) -> None:
    print(comparison.model_dump_json())
    cli.say(comparison.summary)


def update_model(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Export, train, and compare the new model with the one in use. It is not promoted."""
    failures = _catch_up(workspace)
    if not options.config and (saved := workspace.home / TRAINING_FILE).exists():
        options.config = saved
    recipe = [f"--{name}={value}" for name in ("preset", "config") if (value := getattr(options, name))]
    recipe += [f"--set={setting}" for setting in options.set]
    _report(ModelRuns(workspace, options.encoder_weights).update(recipe))
    return failures


def compare(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Compare a model folder with the model in use, on the frozen test set."""
    failures = _catch_up(workspace)
    _report(ModelRuns(workspace, options.encoder_weights).compare(options.model))
    return failures


def promote(workspace: Workspace, options: argparse.Namespace) -> list[str]:
    """Put the model that was last compared into use."""
    if not (comparison := ModelRegistry(workspace).latest()):
        raise UserError("no model has been compared; run `stn-admin update-model` or `stn-admin compare MODEL`")
    ModelRegistry(workspace).promote(comparison, anyway=options.anyway)
    cli.say(comparison.summary)
    print(json.dumps({"model": comparison.new}))
    return []


def roll_back(workspace: Workspace, _options: argparse.Namespace) -> list[str]:
    """Go back to the model that was in use before the last promotion."""
    ModelRegistry(workspace).roll_back()
    print(json.dumps({"model": read_manifest(ModelRegistry(workspace).in_use())[1]}))
    return []


JOBS = (freeze, rank, dashboard, export_labels, update_model, compare, promote, roll_back)


def add_options(jobs: dict[object, argparse.ArgumentParser]) -> None:
    jobs[freeze].add_argument("--percent", type=int, default=20, help="of all patients (default 20)")
    jobs[rank].add_argument("--model", type=Path, metavar="DIR", help="a model folder (default: the one in use)")
    jobs[export_labels].add_argument("out", type=Path, metavar="OUT")
    jobs[export_labels].add_argument("--identified", action="store_true", help="real ids, and the original files")
    jobs[update_model].add_argument("--preset", metavar="NAME", help="as for engine.train")
    cli.add_recipe_options(jobs[update_model])
    jobs[compare].add_argument("model", type=Path, metavar="MODEL")
    jobs[promote].add_argument("--anyway", action="store_true", help="even if it is not clearly better")
    for job in (rank, update_model, compare):
        cli.add_encoder_option(jobs[job])
