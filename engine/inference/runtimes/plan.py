"""How a model runs on this computer's CPU, as decided once."""

from typing import Literal

from engine.records import Record


class Plan(Record):
    path: Literal["int8", "fp32", "torch"]
    encoder: str = ""  # the int8 graph's name
    difference: float = 0  # in its probabilities from fp32's, on phantoms
    why: str = ""  # no faster path is used
