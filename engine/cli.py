"""What every command shares: results on standard output, one-line errors on standard error."""

import argparse
import io
import sys
from collections.abc import Callable
from pathlib import Path

from engine.assets import starter_folder
from engine.data.layout import BoxFormat, Layout, Unit, read_layout
from engine.errors import UserError
from engine.tirads.spelling import Numbers

RESEARCH_NOTICE = "Research software, not a cleared medical device."


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def tell(text: str, percent: int | None) -> None:
    """What opening a model is waiting for, without each step of a download."""
    if not percent:
        say(text)


def add_layout_options(parser: argparse.ArgumentParser) -> None:
    table = parser.add_argument_group("for data with its own headings, codes or classes")
    table.add_argument(
        "--numbers",
        type=Numbers,
        choices=list(Numbers),
        help="what bare numbers in the feature columns are: the paper's class codes, or ACR points",
    )
    table.add_argument("--column", action="append", default=[], metavar="OURS=THEIRS", help="name a column; repeatable")
    table.add_argument("--unit", type=Unit, choices=list(Unit), help="of sizes that are bare numbers")
    table.add_argument("--boxes", type=BoxFormat, choices=list(BoxFormat), help="what a box's four numbers are")
    table.add_argument(
        "--class",
        action="append",
        default=[],
        dest="classes",
        metavar="NAME[=OUTCOME]",
        help="a class, grey level or colour that marks nodules, or all; repeatable",
    )
    table.add_argument("--map", type=Path, metavar="FILE", help="a TOML file of column names and words")


def layout_of(options: argparse.Namespace) -> Layout:
    return read_layout(options.map, options.column, options.numbers, options.unit, options.boxes, options.classes)


def add_data_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, required=True, help="a label table, an annotation file or a folder")
    add_layout_options(parser)


def add_recipe_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="a TOML file of settings")
    parser.add_argument(
        "--set", action="extend", nargs="+", default=[], metavar="NAME=VALUE", help="settings, which win over the file"
    )


def check_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is not empty, and a run never overwrites one; choose a new folder")


def add_model_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", type=Path, default=starter_folder(), metavar="DIR", help="a model folder (default: the starter)"
    )


def add_encoder_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--encoder-weights", type=Path, metavar="PATH", help="the image encoder's weights, in place of the hub's"
    )


def add_runtime_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--runtime",
        choices=["auto", "cpu", "exact"],
        default="auto",
        help="auto: the fastest that is faithful here; cpu: the same without CUDA; exact: torch in fp32 on the CPU",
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
    except ModuleNotFoundError as error:
        sys.exit(f'error: this needs {error.name}, which is not installed; from a clone, run: pip install ".[all]"')
    except KeyboardInterrupt:
        sys.exit(130)
