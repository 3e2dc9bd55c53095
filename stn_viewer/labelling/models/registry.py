"""The workspace's models, and which is in use. None is ever deleted or overwritten."""

import shutil
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.assets import starter_folder
from engine.errors import UserError
from engine.files import publish
from stn_viewer.labelling.models.comparison import ModelComparison, Outcome
from stn_viewer.workspace.folders import make_inside, scratch_in, share_like, writing_to
from stn_viewer.workspace.layout import MODELS_FOLDER
from stn_viewer.workspace.tables.base import now
from stn_viewer.workspace.tables.labelling import ModelRow, PromotionRow
from stn_viewer.workspace.workspace import Workspace

_LATEST = select(PromotionRow).filter_by(rolled_back_by=None).order_by(PromotionRow.id.desc()).limit(1)


class ModelRegistry:
    def __init__(self, workspace: Workspace) -> None:
        self._database, self._reader_id = workspace.database, workspace.user.user_id
        self._folder, self._shared = workspace.shared / MODELS_FOLDER, bool(workspace.team)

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


def _identity(folder: Path) -> str:
    from engine.model_folder.manifest import read_manifest  # it loads SciPy, which would slow every start

    return read_manifest(folder)[1]
