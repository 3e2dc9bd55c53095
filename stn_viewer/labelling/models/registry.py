"""The workspace's models, their names and history, and which is in use. None is ever deleted or overwritten."""

import shutil
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import select
from sqlalchemy.orm import Session

from engine.assets import starter_folder
from engine.errors import UserError
from engine.files import publish
from stn_viewer.labelling.visibility import require_leader
from stn_viewer.workspace.folders import make_inside, scratch_in, share_like, writing_to
from stn_viewer.workspace.layout import MODELS_FOLDER
from stn_viewer.workspace.people import log_event, printed_name
from stn_viewer.workspace.tables.base import ReaderRow, in_utc, now
from stn_viewer.workspace.tables.labelling import ModelRow, PromotionRow
from stn_viewer.workspace.users import Permission
from stn_viewer.workspace.workspace import Workspace

if TYPE_CHECKING:  # it loads SciPy, which would slow every start
    from stn_viewer.labelling.models.comparison import ModelComparison

STARTER = "Starter"
_LONGEST_NAME = 80
_LATEST = select(PromotionRow).filter_by(rolled_back_by=None).order_by(PromotionRow.id.desc()).limit(1)


@dataclass(frozen=True)
class ListedModel:
    identity: str
    name: str
    folder: Path
    in_use: bool
    comparison: "ModelComparison | None"  # its latest
    history: list[tuple[datetime, str]]  # the earliest first


class ModelRegistry:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._folder = workspace, workspace.shared / MODELS_FOLDER

    def in_use(self) -> Path:
        with self._workspace.transaction() as session:
            return self._in_use(session)

    def lineage(self) -> list[Path]:
        """The model in use, and then each that rolling back would come to."""
        with self._workspace.transaction() as session:
            return [*(self._folder / row.identity for row in session.scalars(_LATEST.limit(None))), starter_folder()]

    def models(self) -> list[ListedModel]:
        """The one that was compared last comes first, and the starter last."""
        from stn_viewer.labelling.models.comparison import ModelComparison

        listed, starter = [], _identity(starter_folder())
        with self._workspace.transaction() as session:
            in_use = self._in_use(session)
            for row in session.scalars(select(ModelRow).order_by(ModelRow.created_at.desc())).all():
                folder = self._folder / row.identity
                comparison = ModelComparison.model_validate(row.comparison) if row.comparison else None
                history = [(in_utc(row.created_at), f"Compared: {comparison.outcome}")] if comparison else []
                history = sorted([*history, *_promotions(session, row.identity)])
                name = row.name or (STARTER if row.identity == starter else f"Model {row.id}")
                listed.append(ListedModel(row.identity, name, folder, folder == in_use, comparison, history))
        return [*listed, ListedModel(starter, STARTER, starter_folder(), in_use == starter_folder(), None, [])]

    def latest(self) -> "ModelComparison | None":
        return self.models()[0].comparison

    def keep(self, source: Path) -> Path:
        """Copy a model folder into the workspace."""
        target = self._folder / _identity(source)
        if not target.exists():
            with writing_to(self._folder):
                make_inside(self._folder, shared=bool(self._workspace.team))
                with scratch_in(self._folder) as scratch:
                    (staged := scratch / "model").mkdir()
                    for file in filter(Path.is_file, source.iterdir()):
                        share_like(self._folder, Path(shutil.copyfile(file, staged / file.name)))
                    share_like(self._folder, staged)
                    publish(staged, target)
        return target

    def add(self, source: Path, comparison: "ModelComparison") -> None:
        self.keep(source)
        with self._workspace.transaction(writing=True) as session:
            key = {"identity": comparison.new}
            session.add(row := session.scalar(select(ModelRow).filter_by(**key)) or ModelRow(**key))
            row.comparison, row.created_at = comparison.model_dump(mode="json"), now()

    def rename(self, identity: str, name: str) -> None:
        require_leader(self._workspace.user, "name models")
        if not 0 < len(name := " ".join(name.split())) <= _LONGEST_NAME:
            raise UserError(f"a model's name has 1 to {_LONGEST_NAME} characters")
        with self._workspace.transaction(writing=True) as session:
            if not (row := session.scalar(select(ModelRow).filter_by(identity=identity))):
                raise UserError("only a model that has been trained or compared here can be named")
            row.name = name

    def promote(self, comparison: "ModelComparison", *, anyway: bool = False) -> None:
        (user := self._workspace.user).require(Permission.ADMINISTER)
        with self._workspace.transaction(writing=True) as session:
            if (current := _identity(self._in_use(session))) == comparison.new:
                raise UserError(f"{current} is in use already")
            if current != comparison.old:
                raise UserError(f"{comparison.new} was compared with a model that is no longer in use; compare again")
            if not (comparison.is_better or anyway):
                raise UserError(f"{comparison.summary} To promote it all the same, add --anyway")
            record = comparison.model_dump(mode="json")
            session.add(PromotionRow(identity=comparison.new, reader_id=user.user_id, comparison=record))
            log_event(session, user, "promoted a model", model=comparison.new, outcome=comparison.outcome)

    def roll_back(self) -> None:
        (user := self._workspace.user).require(Permission.ADMINISTER)
        with self._workspace.transaction(writing=True) as session:
            if not (row := session.scalar(_LATEST)):
                raise UserError("the starter model is in use, and there is none before it")
            row.rolled_back_by, row.rolled_back_at = user.user_id, now()
            log_event(session, user, "rolled a model back", model=row.identity)

    def _in_use(self, session: Session) -> Path:
        row = session.scalar(_LATEST)
        return self._folder / row.identity if row else starter_folder()


def _promotions(session: Session, identity: str) -> list[tuple[datetime, str]]:
    def by(reader_id: int) -> str:
        return printed_name(session.get_one(ReaderRow, reader_id))

    events = []
    for row in session.scalars(select(PromotionRow).filter_by(identity=identity)).all():
        events.append((in_utc(row.created_at), f"Promoted by {by(row.reader_id)}"))
        if row.rolled_back_by and row.rolled_back_at:
            events.append((in_utc(row.rolled_back_at), f"Rolled back by {by(row.rolled_back_by)}"))
    return events


def _identity(folder: Path) -> str:
    from engine.model_folder.manifest import read_manifest  # it loads SciPy, which would slow every start

    return read_manifest(folder)[1]
