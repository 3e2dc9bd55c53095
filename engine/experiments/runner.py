"""Running an experiment's arms. Arms with the same recipe run once, whichever experiment asks."""

from dataclasses import dataclass, field
from pathlib import Path

from engine.data.splits import Splits
from engine.data.survey import Survey
from engine.errors import UserError
from engine.evaluation.metrics import Measured
from engine.files import fingerprint_of
from engine.models.encoder_spec import encoder_named
from engine.models.hub import fetch_weights
from engine.progress import progress
from engine.training.classifier.cross_validation import Arrays, run_trials
from engine.training.classifier.job import prepare_job, pretrained_encoder
from engine.training.examples.corpus import classes_in, labels_under
from engine.training.model_folder import shareable
from engine.training.processes import Processes
from engine.training.recipe import Recipe
from engine.training.run import Say


@dataclass(frozen=True)
class Arm:
    measured: Measured
    settings: dict[str, object]
    outcomes: list[Arrays] = field(default_factory=list)


@dataclass(frozen=True)
class Bench:
    found: Survey
    splits: Splits
    work: Path
    weights_folder: Path | None
    processes: Processes
    say: Say

    def why_not(self, recipe: Recipe) -> str | None:
        """Why an arm cannot run here. The other arms still can."""
        spec = encoder_named(recipe.encoder)
        try:
            classes_in([labels_under(recipe, sample) for sample in self.found.samples])
            fetch_weights(spec, self._local_weights(recipe))
        except UserError as reason:
            return str(reason)
        return None

    def run(self, name: str, recipe: Recipe) -> Arm:
        encoder = pretrained_encoder(recipe, self._local_weights(recipe))
        key = fingerprint_of(recipe, encoder.spec, self.splits.roles.tolist(), self.processes.count)
        job = prepare_job(self.found, recipe, encoder, self.work, f"arm-{key}", self.processes)
        epochs = len(self.splits.trials) * recipe.members * recipe.epochs
        with progress(name, total=epochs, silent=not self.processes.is_first) as bar:
            job.tick = bar.update
            measured, outcomes = run_trials(job, self.splits, with_embeddings=True)
        self.say(f"{name}: mean kappa {measured.report.mean['kappa']}")
        return Arm(measured, shareable(recipe).model_dump(), outcomes)

    def _local_weights(self, recipe: Recipe) -> Path | None:
        """In a folder named after the encoder, or under its published file name."""
        if not self.weights_folder or self.weights_folder.is_file():
            return self.weights_folder
        spec = encoder_named(recipe.encoder)
        places = [
            self.weights_folder / spec.name,
            *([self.weights_folder / spec.file] if spec.family != "timm" else []),
        ]
        return next((place for place in places if place.exists()), None)
