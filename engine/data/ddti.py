"""The old home of the DDTI reader."""

from engine.data.formats.ddti import case_files

__all__ = ["case_files"]
