"""The workspace's models, and which is in use. None is ever deleted or overwritten."""

import shutil
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.assets import starter_folder
from engine.errors import Problems, UserError
from engine.files import publish
from stn_viewer.labelling.models.comparison import ModelComparison, Outcome
from stn_viewer.workspace.folders import make_inside, share_like
from stn_viewer.workspace.database import Database
from stn_viewer.workspace.layout import MODELS_FOLDER
from stn_viewer.workspace.folders import scratch_in, writing_to
from stn_viewer.workspace.tables.labelling import ModelRow
from stn_viewer.workspace.tables.labelling import PromotionRow
from stn_viewer.workspace.tables.base import now

_LATEST = select(PromotionRow).filter_by(rolled_back_by=None).order_by(PromotionRow.id.desc()).limit(1)


class ModelRegistry:
    def __init__(self, database: Database, folder: Path, reader_id: int, *, shared: bool) -> None:
        self._database, self._folder, self._reader_id = database, folder, reader_id
        self._shared = shared

    def in_use(self) -> Path:
        with self._database.transaction() as session:
            return self._in_use(session)

    def was_promoted(self) -> bool:
        with self._database.transaction() as session:
            return session.scalar(_LATEST) is not None

    def keep(self, source: Path) -> Path:
        target = self._folder / _identity(source)
        if not target.exists():
            with writing_to(self._folder):
                make_inside(self._folder, shared=self._shared)
                with scratch_in(self._folder) as scratch:
                    (staged := scratch / "model").mkdir()
                    for file in filter(Path.is_file, source.iterdir()):
                        share_like(self._folder, Path(shutil.copyfile(file, staged / file.name)))
                    share_like(self._folder, staged)
                    publish(staged, target)
        return target

    def files(self) -> dict[str, Path]:
        """By their place in a workspace."""
        return {f"{MODELS_FOLDER}/{each.parent.name}/{each.name}": each for each in self._folder.glob("[!.]*/*")}

    def check(self, problems: Problems) -> int:
        """How many there are. Each that is missing or has changed is noted."""
        with self._database.transaction() as session:
            recorded = session.scalars(select(ModelRow.identity).union(select(PromotionRow.identity))).all()
        names = sorted({*recorded, *(folder.name for folder in self._folder.glob("[!.]*/"))})
        for name in names:
            with problems.noted(f"the model {name}"):
                _check_model(self._folder / name)
        return len(names)

    def shelve(self, source: Path, comparison: ModelComparison) -> None:
        self.keep(source)
        with self._database.transaction(writing=True) as session:
            key = {"identity": comparison.new}
            session.add(row := session.scalar(select(ModelRow).filter_by(**key)) or ModelRow(**key))
            row.comparison, row.created_at = comparison.model_dump(mode="json"), now()

    def latest(self) -> ModelComparison | None:
        with self._database.transaction() as session:
            found = session.scalar(select(ModelRow.comparison).order_by(ModelRow.created_at.desc()).limit(1))
        return ModelComparison.model_validate(found) if found else None

    def promote(self, comparison: ModelComparison, *, anyway: bool = False) -> None:
        with self._database.transaction(writing=True) as session:
            if (current := _identity(self._in_use(session))) == comparison.new:
                raise UserError(f"{current} is in use already")
            if current != comparison.old:
                raise UserError(f"{comparison.new} was compared with a model that is no longer in use; compare again")
            if comparison.outcome is not Outcome.BETTER and not anyway:
                raise UserError(f"{comparison.summary} To promote it all the same, add --anyway")
            record = comparison.model_dump(mode="json")
            session.add(PromotionRow(identity=comparison.new, reader_id=self._reader_id, comparison=record))

    def roll_back(self) -> None:
        with self._database.transaction(writing=True) as session:
            if not (row := session.scalar(_LATEST)):
                raise UserError("the starter model is in use, and there is none before it")
            row.rolled_back_by, row.rolled_back_at = self._reader_id, now()

    def _in_use(self, session: Session) -> Path:
        row = session.scalar(_LATEST)
        return self._folder / row.identity if row else starter_folder()


def _check_model(folder: Path) -> None:
    from engine.model_folder.manifest import checked_weights, read_manifest

    manifest, identity = read_manifest(folder)
    if identity != folder.name:
        raise UserError("its manifest has changed")
    checked_weights(folder, manifest)


def _identity(folder: Path) -> str:
    from engine.model_folder.manifest import read_manifest  # it loads SciPy, which would slow every start

    return read_manifest(folder)[1]
