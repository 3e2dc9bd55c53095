"""The model process. It opens no port, and ends when the app closes its pipe or dies."""

import argparse
import os
import sys
from pathlib import Path

from engine.errors import UserError, first_line
from engine.inference.manifest import read_manifest
from engine.inference.protocol import Answer, Message, Request, Status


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

    def report_download(done: int, total: int) -> None:
        text = f"Downloading the image encoder, once: {done // 10**6} of {total // 10**6} MB"
        send(Status(state="downloading", text=text, percent=100 * done // max(total, 1)))

    try:
        read_manifest(options.model)  # a wrong folder need not wait for torch
        from engine.inference.predictor import Predictor

        predictor = Predictor(options.model, options.encoder, report_download)
    except Exception as error:
        cause = str(error) if isinstance(error, UserError) else f"the model could not be loaded ({first_line(error)})"
        send(Status(state="failed", text=cause))
        return
    send(Status(state="ready", text=f"{predictor.identity} on {predictor.device.type.upper()}"))

    for line in sys.stdin.buffer:
        request = Request.model_validate_json(line)
        try:
            send(Answer(number=request.number, suggestion=predictor.predict(request.views)))
        except UserError as error:
            send(Answer(number=request.number, refused=str(error)))


if __name__ == "__main__":
    main()
