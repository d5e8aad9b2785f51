"""Histograms that the daemon fills."""

from ._algorithms._histogram import Histogram

__all__ = ["Histogram"]
