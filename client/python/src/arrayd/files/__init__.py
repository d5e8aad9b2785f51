"""Reads ROOT, Parquet, Arrow, CSV, JSON Lines, .npy and .npz files onto the daemon."""

from ._load import load
from ._source import FileError, FileWarning

__all__ = ["FileError", "FileWarning", "load"]

for _name in __all__:
    globals()[_name].__module__ = __name__
