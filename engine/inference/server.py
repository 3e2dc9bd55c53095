"""The model process. It opens no port, and ends when the app closes its pipe or dies."""

import argparse
import os
import sys
import threading
from itertools import chain
from pathlib import Path

from engine.errors import UserError, first_line
from engine.inference.finding import Finder
from engine.inference.heat import heat_maps
from engine.inference.predictor import Predictor
from engine.inference.protocol import Answer, Message, Request, Status, Task

_SETTLED_AFTER_SECONDS = 1.5  # by when the window and its first proposals have stopped needing the cores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--encoder", type=Path)
    options = parser.parse_args()

    # Whatever a library prints must not be taken for a message.
    pipe = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def send(body: Status | Answer) -> None:
        pipe.write(Message(body=body).model_dump_json().encode() + b"\n")
        pipe.flush()

    def tell(text: str, percent: int | None) -> None:
        send(Status(state="loading" if percent is None else "downloading", text=text, percent=percent))

    try:
        predictor = Predictor(options.model, options.encoder, tell, at_once=True)
    except Exception as error:
        cause = str(error) if isinstance(error, UserError) else f"the model could not be loaded ({first_line(error)})"
        send(Status(state="failed", text=cause))
        return

    early = threading.Timer(_SETTLED_AFTER_SECONDS, predictor.exact_viewer)
    early.daemon = True
    early.start()
    running_on = ""
    for line in chain([None], sys.stdin.buffer):
        if line:
            send(_answer(predictor, Request.model_validate_json(line)))
        if running_on != (running_on := predictor.runtime.description):  # at the start, and if CUDA fails
            send(Status(state="ready", text=f"{predictor.identity} on {running_on}"))


def _answer(predictor: Predictor, request: Request) -> Answer:
    number, views, viewer = request.number, request.views, predictor.viewer
    try:
        if request.task in (Task.SUGGEST, Task.EMBED):
            return Answer(number=number, suggestion=predictor.predict(views, rough=request.rough))
        if request.task is Task.EXPLAIN:
            return Answer(number=number, heat=tuple(heat_maps(predictor, views)))
        finder = Finder.of(predictor.manifest, predictor.runtime)
        if request.task is Task.OUTLINE:
            found = [finder.within(viewer.frame(view), viewer.box(view)) for view in views]
        elif request.task is Task.PICK:
            found = [finder.at(viewer.frame(views[0]), request.point)]
        else:
            found = finder.propose(viewer.frame(views[0]))
        return Answer(number=number, nodules=tuple(found))
    except UserError as error:
        return Answer(number=number, refused=str(error))


if __name__ == "__main__":
    main()
