"""What the app and the model process say to each other: one JSON object a line, over pipes."""

from typing import Literal

from engine.data.sample import View
from engine.inference.suggestion import Suggestion
from engine.records import Record


class Request(Record):
    number: int
    views: tuple[View, ...]


class Status(Record):
    state: Literal["loading", "downloading", "ready", "failed"]
    text: str = ""
    percent: int | None = None


class Answer(Record):
    number: int
    suggestion: Suggestion | None = None
    refused: str = ""


class Message(Record):
    body: Status | Answer
