"""What other risk systems need to know that ACR's five features do not say."""

from dataclasses import dataclass

YES, NO = "yes", "no"


@dataclass(frozen=True)
class Question:
    key: str  # its answer is stored under this, beside the five features
    title: str
    default: str
    choices: tuple[str, ...] = (YES, NO)


PURE = Question("pure", "Is it purely cystic, with no solid part at all?", YES)
WHOLE = Question("whole", "Is it spongiform throughout?", YES)
PATCH = Question("patch", "Is any solid part hypoechoic?", NO)
LONG = Question("long", "Is it taller than long on the longitudinal view?", NO)
LONG_OR_ROUND = Question("long", "Is it round, or taller than long on the longitudinal view?", NO)
MICRO = Question("micro", "Are the punctate foci true microcalcifications?", YES)
IRREGULAR = Question("irregular", "Besides extending beyond the thyroid, is the margin irregular?", YES)
CYSTS = Question("cysts", "Does it have any obvious cystic part?", NO)
FLUID = Question("fluid", "Do the comet-tail artifacts lie in the fluid?", YES)
CALCIFIED = Question("calcified", "Is it wholly calcified, with no tissue to be seen?", NO)
ECCENTRIC = Question("eccentric", "Is the solid part eccentric?", NO)
EXTRUSION = Question("extrusion", "Does tissue push through the calcified rim?", NO)
NEAR_NERVE = Question("near", "Does it lie on the trachea or the course of the recurrent laryngeal nerve?", NO)
NEAR_OR_MULTIFOCAL = Question(
    "near", "Is it multifocal, or on the capsule, the trachea or the course of the recurrent laryngeal nerve?", NO
)
