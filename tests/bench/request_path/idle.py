"""What open connections cost a daemon that has nothing to do."""

import contextlib
import ctypes
import re
import time
from pathlib import Path

from harness.daemon import Daemon

SETTLE_SECONDS = 0.3
WATCH_SECONDS = 2


def resident_kib(pid: int) -> int:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def cpu_seconds(pid: int) -> float:
    """From the process's own clock, because /proc counts only whole ticks."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        raise ProcessLookupError(pid)
    return time.clock_gettime(clock.value)


def idle_cost(daemon: Daemon, connections: int) -> tuple[float, float]:
    """The share of a core, and the KiB for each connection, once each has made a request."""
    pid = daemon.process.pid
    before = resident_kib(pid)
    with contextlib.ExitStack() as stack:
        for _ in range(connections):
            stack.enter_context(contextlib.closing(daemon.connect())).call("ping")
        time.sleep(SETTLE_SECONDS)
        start = cpu_seconds(pid)
        time.sleep(WATCH_SECONDS)
        share = (cpu_seconds(pid) - start) / WATCH_SECONDS
        return share, (resident_kib(pid) - before) / connections
