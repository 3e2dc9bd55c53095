"""What every command shares: results on standard output, one-line errors on standard error."""

import argparse
import io
import sys
from collections.abc import Callable
from pathlib import Path

from engine.assets import starter_folder
from engine.errors import UserError
from engine.tirads.spelling import Numbers

RESEARCH_NOTICE = "Research software, not a cleared medical device."


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def add_numbers_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--numbers",
        type=Numbers,
        choices=list(Numbers),
        help="what bare numbers in a table's feature columns are: the paper's class codes, or ACR points",
    )


def add_model_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", type=Path, default=starter_folder(), metavar="DIR", help="a model folder (default: the starter)"
    )


def add_encoder_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--encoder", type=Path, metavar="DIR", help="a folder with the image encoder's weights, in place of the hub"
    )


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def run(command: Callable[[], None]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        command()
    except BrokenPipeError:
        sys.stdout = None
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
