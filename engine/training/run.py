"""One training run, from data sets to a model folder."""

import shutil
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.cli import check_unused
from engine.data.groups import SeenImages
from engine.data.outcome import Outcome
from engine.data.sample import Dataset, Sample
from engine.data.scenes import scenes_in
from engine.data.splits import SPLITS_FILE, Indices, Splits, make_splits, read_splits, write_splits
from engine.data.survey import Survey, survey_labelled
from engine.errors import UserError
from engine.evaluation.metrics import Report
from engine.files import fingerprint_of, publish
from engine.model_folder.card import ConventionFigures
from engine.model_folder.loading import Networks
from engine.model_folder.manifest import FORMAT, ConventionSpec, Credit, FinderSpec, Manifest
from engine.models.encoder import ViewEncoder
from engine.models.finder import FinderNets
from engine.training.classifier.familiar_range import fit_familiarity
from engine.training.classifier.job import Job, data_fingerprint, prepare_job, pretrained_encoder
from engine.training.classifier.run import Fitted, fit_classifier, risk_spec, round_to_half, teach_conventions
from engine.training.credits import credit_of, describe_data, with_sets
from engine.training.examples.collection import Collection
from engine.training.finder.run import train_finder
from engine.training.finishing import Draft, TestSets, finish
from engine.training.model_folder import shareable_name
from engine.training.processes import Processes
from engine.training.recipe import Recipe
from engine.training.warm_start import Start, load_start
from engine.training.work_folder import claimed

Say = Callable[[str], None]
_OUTCOMES_TO_LEARN, _OUTCOMES_TO_REPLACE = 10, 100  # of each kind: for a risk head, and for one in place of the start's


@dataclass(frozen=True)
class Sources:
    """What a run may be given, besides its first data set."""

    encoder_weights: Path | None = None
    start: Path | None = None
    splits: Path | None = None
    further: Sequence[Dataset] = ()
    tests: Sequence[Dataset] = ()  # only measured, once the model is finished
    healthy: Sequence[Dataset] = ()  # the same; images with no nodule
    credits: Mapping[str, Credit] = field(default_factory=dict)


def survey_aloud(dataset: Dataset, say: Say, *, need_boxes: bool, or_boxed: bool = False) -> Survey:
    found = survey_labelled(dataset, need_boxes=need_boxes, or_boxed=or_boxed)
    for note in (*dataset.notes, *found.left_out):
        say(note)
    return found


def splits_for(
    samples: Sequence[Sample],
    groups: Indices,
    recipe: Recipe,
    saved: Path | None,
    seen: NDArray[np.bool_] | None = None,
) -> Splits:
    seen = np.zeros(len(samples), bool) if seen is None else seen
    if saved:
        return read_splits(saved, samples, groups, seen)
    folds = recipe.folds if recipe.split == "folds" else None
    return make_splits(samples, groups, folds, recipe.repeats, recipe.seed, seen)


def train(
    dataset: Dataset, out: Path, recipe: Recipe, sources: Sources, processes: Processes, say: Say
) -> Report | None:
    """`out` appears whole, or not at all. Until then progress is beside it, where the same call picks it up.

    Returns the agreement with the main data set's labels, unless the run had none.
    """
    check_unused(out)
    start = load_start(sources.start, recipe, sources.encoder_weights) if sources.start else None
    collection = Collection.of(
        [dataset, *sources.further], need_boxes=recipe.region == "box", or_boxed=recipe.trains_finder
    )
    for note in (*(note for each in collection.datasets for note in each.notes), *collection.every.left_out):
        say(note)
    recipe = _suited(recipe, collection, start, say)
    chosen, found = collection.for_classifier(outcomes=recipe.risk_weight > 0)
    splits = None
    if chosen:
        seen = collection.every.shares_group_with(start.seen if start else SeenImages())
        splits = splits_for(found.samples, found.groups, recipe, sources.splits, seen[chosen])
        if splits.is_holdout and sources.tests and any(each.labels for each in sources.tests[0].samples):
            splits = splits.without_test()
    tests = TestSets(
        [
            (credit_of(each, sources.credits), survey_aloud(each, say, need_boxes=False, or_boxed=True))
            for each in sources.tests
        ],
        [
            (credit_of(each, sources.credits), [view.image for sample in each.samples for view in sample.views])
            for each in sources.healthy
        ],
    )
    encoder = start.networks.encoder if start else pretrained_encoder(recipe, sources.encoder_weights)

    work = out.resolve().with_name(f"{out.resolve().name}.unfinished")
    roles = splits and splits.roles.tolist()
    purpose = fingerprint_of(
        data_fingerprint(collection.every), roles, recipe, encoder.spec, start and start.manifest, processes.count
    )
    with claimed(work, purpose) if processes.is_first else nullcontext() as resuming:
        several = f", in {processes.count} processes" if processes.count > 1 else ""
        on = f"the {'GPU' if processes.device.type == 'cuda' else 'CPU'}{several}"
        say(f"{'Resuming' if resuming else 'Training'} on {len(collection.sources)} nodules, on {on}")
        run = _Run(
            collection, [credit_of(each, sources.credits) for each in collection.datasets], recipe, start, work, say
        )
        if splits:
            job = prepare_job(found, recipe, encoder, work, "fits", processes, start and start.networks.ensemble)
            say(splits.method)
            fitted = fit_classifier(job, splits, found)
            processes.wait_for_all()
            if not processes.is_first:
                return fitted.report
            draft = run.with_classifier(job, fitted, found, encoder)
        elif processes.is_first:
            draft = run.as_started()
        else:
            return None
        draft = run.with_finder(draft, found, splits, processes)

        (staged := work / "model").mkdir(exist_ok=True)
        if splits:
            write_splits(staged / SPLITS_FILE, found.samples, splits)
        report = finish(staged, draft, collection, run.credits, tests, recipe, processes.device, say)
        check_unused(out)
        publish(staged, out)
    shutil.rmtree(work)
    return report


def _suited(recipe: Recipe, collection: Collection, start: Start | None, say: Say) -> Recipe:
    """Without the risk head, where there are too few outcomes for one."""
    if not collection.described_sets and (not start or recipe.tuning != "frozen"):
        raise UserError(
            "no usable nodule has a feature label; add a data set that has some, "
            "or give --start-from and leave its encoder frozen"
        )
    counts = Counter(sample.outcome for sample in collection.every.samples)
    keeps = start and start.manifest.risk and recipe.tuning == "frozen"
    if min(map(counts.__getitem__, Outcome)) >= (needed := _OUTCOMES_TO_REPLACE if keeps else _OUTCOMES_TO_LEARN):
        return recipe
    if recipe.risk_weight and (any(counts) or (start and start.manifest.risk and not keeps)):
        instead = "the starting model's is kept" if keeps else "this model will have none"
        say(f"A new risk head needs {needed} benign and {needed} malignant outcomes, so {instead}")
    return recipe.model_copy(update={"risk_weight": 0.0})


@dataclass(frozen=True)
class _Run:
    collection: Collection
    credits: list[Credit]  # of its data sets
    recipe: Recipe
    start: Start | None
    work: Path
    say: Say

    def as_started(self) -> Draft:
        """The starting model, for a run that teaches it no features."""
        start = self.start
        assert start
        start.networks.encoder.tune_as(start.manifest.architecture)
        data = with_sets(start.manifest.data, self.credits)
        manifest = start.manifest.model_copy(update={"format": FORMAT, "data": data})
        return Draft(start.networks, manifest, start.seen, start.seen_by_finder)

    def with_classifier(self, job: Job, fitted: Fitted, found: Survey, encoder: ViewEncoder) -> Draft:
        start, recipe, spec = self.start, self.recipe, risk_spec(job, fitted)
        seen = found.only(fitted.learned.tolist()).as_seen() | (start.seen if start else SeenImages())
        if not self.collection.described_sets:
            draft = self.as_started()
            manifest = draft.manifest.model_copy(update={"risk": spec})
            return replace(draft, networks=draft.networks._replace(risk=fitted.ensemble), manifest=manifest, seen=seen)

        if recipe.tuning == "full":
            round_to_half(encoder)
        taught = teach_conventions(self.collection, job, fitted, encoder, self.work, self.say)
        further = [(each.job, np.arange(len(each.job.corpus.samples))) for each in taught]
        familiarity, limit = fit_familiarity([(job, fitted.learned), *further], encoder.early_channels)
        encoder.tune_as(stored := start.stored if start else recipe)
        ensemble, risk = fitted.ensemble.features_only(), fitted.ensemble if spec else None
        if start and not spec and recipe.tuning == "frozen":
            risk, spec = start.networks.risk, start.manifest.risk
        main = self.collection.described_sets[0]
        credits = [self.credits[main], *self.credits[:main], *self.credits[main + 1 :]]
        manifest = Manifest(
            format=FORMAT,
            encoder=encoder.spec,
            preprocessing=encoder.preprocessing,
            text_encoder="" if recipe.alignment == "none" else shareable_name(recipe.text_encoder),
            architecture=job.architecture.model_copy(update=stored.model_dump(include={"tuning", "tuned_blocks"})),
            members=len(ensemble.members),
            classes=ensemble.classes,
            data=describe_data(credits, found, job.corpus.labels, ensemble.classes, start and start.manifest.data),
            quality={},
            weights_sha256="",
            familiar_within=limit,
            risk=spec,
            conventions=tuple(
                ConventionSpec(
                    name=self.credits[each.source].name,
                    labels=self.credits[each.source].labels or f"the labels of {self.credits[each.source].name}",
                    quality=each.report.quality,
                    screens=each.screens,
                )
                for each in taught
            ),
        )
        for each in taught:
            seen |= each.seen
        return Draft(
            Networks(encoder, ensemble, None, familiarity, risk, tuple(each.network for each in taught)),
            manifest,
            seen,
            SeenImages(),
            fitted.report,
            fitted.held_out,
            [ConventionFigures(report=each.report, report_without=each.report_without) for each in taught],
        )

    def with_finder(self, draft: Draft, found: Survey, splits: Splits | None, processes: Processes) -> Draft:
        """A starting model's finder is carried on. One of format 1 cannot be, and lasts as long as its encoder."""
        start, recipe, every = self.start, self.recipe, self.collection.every
        finder, spec = (start.networks.finder, start.manifest.finder) if start else (None, None)
        if spec and spec.channels and recipe.tuning != "frozen":
            finder, spec = None, None
        seen = start.seen_by_finder if start and spec else SeenImages()
        learns = self.collection.finder_learns_from(found, splits, every.shares_group_with(seen), recipe)
        scenes = scenes_in(every, self.collection.sources, learns)
        teaches = recipe.trains_finder and any(scene.marks for scene in scenes)
        if teaches and (finder is None or isinstance(finder, FinderNets)):
            round_to_half(finder := train_finder(scenes, recipe, finder, self.work, processes.device))
            spec = FinderSpec(synthetic_only=every.synthetic_only and (spec is None or spec.synthetic_only))
            seen |= every.only(np.flatnonzero(learns).tolist()).as_seen()
        return replace(
            draft,
            networks=draft.networks._replace(finder=finder),
            manifest=draft.manifest.model_copy(update={"finder": spec}),
            seen_by_finder=seen,
        )
