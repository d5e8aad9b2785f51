"""Opens peers by name."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness.device import Device
from harness.record import describe_error
from peers.attempt import Peer
from peers.awkward_array import Awkward
from peers.cub import Cub
from peers.numpy_like import NumpyLike
from peers.pytorch import PyTorch

DEFAULT_PEERS = {"cuda": "cub,cupy,torch,awkward", "cpu": "numpy,awkward"}
PEERS: dict[str, Callable[[Device], Peer]] = {
    "cupy": NumpyLike,
    "numpy": NumpyLike,
    "torch": PyTorch,
    "awkward": Awkward,
}


def open_peers(
    names: str, device: Device, cub_libraries: list[Path]
) -> tuple[list[Peer], dict[str, str]]:
    """The peers that opened, and why each of the others did not."""
    openers: dict[str, Callable[[Device], Peer]] = {}
    failures = {}
    for name in filter(None, names.split(",")):
        if name == "cub" and cub_libraries:
            openers |= {path.name: partial(Cub, library=path) for path in cub_libraries}
        elif name == "cub":
            failures[name] = "no library was given with --cub"
        elif name in PEERS:
            openers[name] = PEERS[name]
        else:
            raise SystemExit(f"no peer is named {name!r}; there are cub, {', '.join(PEERS)}")
    peers = []
    for name, opener in openers.items():
        try:
            peers.append(opener(device))
        except Exception as error:  # noqa: BLE001
            failures[name] = describe_error(error)
    return peers, failures
