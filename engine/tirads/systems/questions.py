"""What other risk systems need to know that ACR's five features do not say."""

from dataclasses import dataclass

YES, NO = "yes", "no"


@dataclass(frozen=True)
class Question:
    key: str  # its answer is stored under this, beside the five features
    title: str
    default: str
    assumption: str  # the default, to follow "This assumes that"
    choices: tuple[str, ...] = (YES, NO)


PURE = Question("pure", "Is it purely cystic, with no solid part at all?", YES, "it has no solid part")
WHOLE = Question("whole", "Is it spongiform throughout?", YES, "it is spongiform throughout")
PATCH = Question("patch", "Is any solid part hypoechoic?", NO, "no solid part is hypoechoic")
LONG = Question("long", "Is it taller than long on the longitudinal view?", NO, "it is not taller than long")
LONG_OR_ROUND = Question("long", "Is it round, or taller than long on the longitudinal view?", NO, "it is oval")
MICRO = Question("micro", "Are the punctate foci true microcalcifications?", YES, "the foci are microcalcifications")
IRREGULAR = Question(
    "irregular", "Besides extending beyond the thyroid, is the margin irregular?", YES, "its margin is irregular"
)
CYSTS = Question("cysts", "Does it have any obvious cystic part?", NO, "it has no cystic part")
FLUID = Question("fluid", "Do the comet-tail artifacts lie in the fluid?", YES, "the comet-tails lie in fluid")
CALCIFIED = Question(
    "calcified", "Is it wholly calcified, with no tissue to be seen?", NO, "it is not wholly calcified"
)
ECCENTRIC = Question("eccentric", "Is the solid part eccentric?", NO, "its solid part is not eccentric")
EXTRUSION = Question("extrusion", "Does tissue push through the calcified rim?", NO, "its rim is intact")
NEAR_NERVE = Question(
    "near",
    "Does it lie on the trachea or the course of the recurrent laryngeal nerve?",
    NO,
    "it is clear of the trachea and the nerve",
)
NEAR_OR_MULTIFOCAL = Question(
    "near",
    "Is it multifocal, or on the capsule, the trachea or the course of the recurrent laryngeal nerve?",
    NO,
    "it is single and clear of the capsule, the trachea and the nerve",
)
