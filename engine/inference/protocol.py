"""What the app and the model process say to each other: one JSON object a line, over pipes."""

from enum import StrEnum
from typing import Literal

from engine.data.sample import View
from engine.imaging.geometry import Point
from engine.inference.suggestion import HeatMap, Proposal, Suggestion
from engine.records import Record


class Task(StrEnum):
    """The most urgent first."""

    SUGGEST = "suggest"  # the features of one nodule
    PICK = "pick"  # the nodule at a point of one view
    OUTLINE = "outline"  # the nodule in each view's box
    EXPLAIN = "explain"  # heat maps
    FIND = "find"  # the nodules of one view
    EMBED = "embed"  # a suggestion that nobody is waiting for


class Request(Record):
    number: int
    views: tuple[View, ...]
    task: Task = Task.SUGGEST
    point: Point = (0, 0)
    rough: bool = False  # a box in mid-drag, whose close calls are not worth settling


class Status(Record):
    state: Literal["loading", "downloading", "ready", "failed"]
    text: str = ""
    percent: int | None = None


class Answer(Record):
    number: int
    suggestion: Suggestion | None = None
    nodules: tuple[Proposal, ...] = ()
    heat: tuple[HeatMap, ...] = ()
    refused: str = ""


class Message(Record):
    body: Status | Answer
