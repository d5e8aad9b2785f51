"""Histograms that the daemon fills. `Hist` stands in for `hist.Hist`, and needs that package."""

from typing import TYPE_CHECKING, Any

from ._algorithms._histogram import Histogram
from ._extras import need

if TYPE_CHECKING:
    from ._hist._hist import Hist as Hist  # noqa: PLC0414

__all__ = ["Histogram"]


def __getattr__(name: str) -> Any:
    if name != "Hist":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    need("hist", "hist")
    version = need("boost_histogram", "hist").__version__
    if tuple(map(int, version.split(".")[:2])) < (1, 7):
        raise ImportError(
            f"Hist needs boost-histogram 1.7 or later, not {version}; "
            "run: pip install --upgrade 'arrayd[hist]'"
        )
    from ._hist._hist import Hist

    globals()[name] = Hist
    return Hist
