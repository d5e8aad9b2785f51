"""Starts the daemon of this wheel, such that it finds the NVRTC that pip has installed."""

import os
import sys
from pathlib import Path
from typing import NoReturn

PROGRAM = Path(__file__).with_name("arrayd")


def environment() -> dict[str, str]:
    """This process's variables, with NVIDIA's folders at the end of the library path."""
    found = (
        str(library.parent.absolute())
        for folder in sys.path
        for library in sorted(Path(folder).glob("nvidia/*/lib/libnvrtc.so.*"))
    )
    folders = filter(None, [os.environ.get("LD_LIBRARY_PATH"), *found])
    path = os.pathsep.join(dict.fromkeys(folders))
    return {**os.environ, "LD_LIBRARY_PATH": path} if path else dict(os.environ)


def main() -> NoReturn:
    os.execve(PROGRAM, ["arrayd", *sys.argv[1:]], environment())
