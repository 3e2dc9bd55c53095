"""Who may see and do what in the labelling set. Blind mode is decided here, and nowhere else."""

from engine.errors import UserError
from stn_viewer.labelling.case import Sight
from stn_viewer.labelling.labels import Kind
from stn_viewer.workspace.users import Role, User


def leads(user: User) -> bool:
    """Whether they may import, export, adjudicate, train, and look through everybody's answers."""
    return user.role in (Role.RADIOLOGIST, Role.ADMINISTRATOR)


def require_leader(user: User, action: str) -> None:
    if not leads(user):
        raise UserError(f"{user.name} has the role of {user.role}, and may not {action}")


def why_answers_hidden(user: User, blind: bool) -> str:
    """Why this user cannot have the lists and figures that show other readers' answers. Blank if they can."""
    if not leads(user):
        return f"this shows other readers' answers, which the role of {user.role} may not see"
    return "this shows other readers' answers, and you are in blind mode; turn it off in the app" if blind else ""


def sight_of(kind: Kind, *, blind: bool, required: bool, frozen: bool, is_second_read: bool) -> Sight:
    """`blind` is the reader's own mode, and `required` the leader's rule for this case."""
    if is_second_read:
        return Sight(False, False, False, "A second read is independent: box and describe the nodule yourself.")
    if kind is Kind.READ and (blind or required):
        why = "Blind: the model and other readers are hidden." if blind else "Your team's leader asks for a blind read."
        return Sight(False, False, True, why)
    if frozen:
        # The test set's labels must not lean towards the models that they will judge.
        return Sight(False, True, True, "In the test set, so every model's answers are hidden.")
    return Sight(True, True, True)
