"""`stn-admin`'s jobs for studies."""

import argparse
from collections.abc import Mapping
from typing import Any

JOBS: tuple[Any, ...] = ()


def add_options(jobs: Mapping[Any, argparse.ArgumentParser]) -> None:
    pass
