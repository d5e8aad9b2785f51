"""Many GPUs: a daemon on each, and dask.distributed above them.

arrayd.dask.bind(client, ["unix:/run/arrayd/gpu0.sock", "unix:/run/arrayd/gpu1.sock"])
with arrayd.dask.Partitions(client, load, files) as events:
    print(events.map_reduce(lambda e: e.Jet.pt.histogram(100, (0, 200))))
"""

from .._extras import need

need("distributed", "dask")

from ._binding import bind
from ._partitions import Partitions

__all__ = ["Partitions", "bind"]

bind.__module__ = Partitions.__module__ = __name__
