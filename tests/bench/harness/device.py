"""Where the benchmark keeps its own arrays: the host under NumPy, or the GPU under CuPy."""

import abc
import ctypes
import importlib
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from harness.record import cores, processor
from harness.timing import median_seconds, stopwatch

# A NumPy or a CuPy array; CuPy publishes no types.
Array = Any


class Device(abc.ABC):
    xp: Any
    name: str
    versions: dict[str, str]

    @abc.abstractmethod
    def uniform(self, count: int, dtype: str, seed: int) -> Array:
        """Floats in [0, 1)."""

    @abc.abstractmethod
    def lower(self, least: Array, groups: Array, keys: Array) -> None:
        """Lowers least[groups[i]] to keys[i], for every i; all are int64."""

    @abc.abstractmethod
    def address(self, array: Array) -> int: ...

    @abc.abstractmethod
    def move(self, to: int, source: int, size: int) -> None:
        """Copies bytes between addresses on either side, and waits."""

    @abc.abstractmethod
    def pin(self, address: int, size: int) -> None: ...

    @abc.abstractmethod
    def wait(self) -> None: ...

    @abc.abstractmethod
    def trim(self) -> None:
        """Gives unused memory back if there is much of it."""

    def give_back(self, release: Callable[[], None]) -> None:
        """Runs something that frees the device's memory, and waits out its after-effects."""
        release()

    @abc.abstractmethod
    def copy_rates(self, size: int) -> dict[str, float]:
        """GB/s, read plus written, of each way to copy `size` bytes."""

    def seconds(self, work: Callable[[], object]) -> float:
        def finish() -> None:
            work()
            self.wait()

        self.wait()
        return stopwatch(finish)

    def _copy_rate(self, copy: Callable[[], object], size: int) -> float:
        batch = 8  # Keeps the launch and the wait out of the rate.

        def sample() -> float:
            return self.seconds(lambda: [copy() for _ in range(batch)])

        sample()
        return 2 * size * batch / median_seconds(sample, budget=0.2) / 1e9


class Host(Device):
    def __init__(self) -> None:
        self.xp = np
        self.name = processor()
        self.versions = {"NumPy": np.__version__}

    def uniform(self, count: int, dtype: str, seed: int) -> Array:
        return self.xp.random.default_rng(seed).random(count, dtype)

    def lower(self, least: Array, groups: Array, keys: Array) -> None:
        np.minimum.at(least, groups, keys)

    def address(self, array: Array) -> int:
        return int(array.ctypes.data)

    def move(self, to: int, source: int, size: int) -> None:
        ctypes.memmove(to, source, size)

    def pin(self, address: int, size: int) -> None:
        """The host needs no pinning."""

    def wait(self) -> None:
        """NumPy's work is done when it returns."""

    def trim(self) -> None:
        """NumPy keeps no pool."""

    def copy_rates(self, size: int) -> dict[str, float]:
        source = self.uniform(size // 4, "float32", seed=0)
        target = np.empty_like(source)
        parts = np.array_split(target, cores()), np.array_split(source, cores())
        with ThreadPoolExecutor(cores()) as pool:
            return {
                "one thread": self._copy_rate(lambda: np.copyto(target, source), size),
                "all cores": self._copy_rate(lambda: list(pool.map(np.copyto, *parts)), size),
            }


COPY_KERNEL = """
extern "C" __global__ void copy16(uint4 *to, const uint4 *from, long long count)
{
    long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        to[i] = from[i];
}
"""

# Reading first spares one long list 2^28 atomics on one address.
LOWER_KERNEL = """
long long *slot = (long long *)&least[group];
if (key < *(volatile long long *)slot)
    atomicMin(slot, (long long)key);
"""


class Gpu(Device):
    SPARE_BYTES = 12 << 30
    RELEASE_RATE = 100e9  # bytes a second; a cautious guess

    def __init__(self) -> None:
        self.xp = importlib.import_module("cupy")
        self._runtime = runtime = self.xp.cuda.runtime
        self._lower = self.xp.ElementwiseKernel(
            "int64 group, int64 key", "raw int64 least", LOWER_KERNEL, "lower_to_key"
        )
        self.name = runtime.getDeviceProperties(0)["name"].decode()
        driver = runtime.driverGetVersion()
        self.versions = {
            "CuPy": self.xp.__version__,
            "CUDA driver": f"{driver // 1000}.{driver % 1000 // 10}",
        }

    def total_bytes(self) -> int:
        return int(self._runtime.memGetInfo()[1])

    def uniform(self, count: int, dtype: str, seed: int) -> Array:
        return self.xp.random.RandomState(seed).random_sample(count, dtype)

    def lower(self, least: Array, groups: Array, keys: Array) -> None:
        self._lower(groups, keys, least)

    def address(self, array: Array) -> int:
        return int(array.data.ptr)

    def move(self, to: int, source: int, size: int) -> None:
        self._runtime.memcpy(to, source, size, self._runtime.memcpyDefault)
        self.wait()

    def pin(self, address: int, size: int) -> None:
        self._runtime.hostRegister(address, size, 0)

    def wait(self) -> None:
        self._runtime.deviceSynchronize()

    def trim(self) -> None:
        pool = self.xp.get_default_memory_pool()
        if pool.free_bytes() > self.SPARE_BYTES:
            self.give_back(pool.free_all_blocks)

    def give_back(self, release: Callable[[], None]) -> None:
        before = self._runtime.memGetInfo()[0]
        release()
        # Whatever is timed just after a large release runs slower, so let the driver finish.
        time.sleep(max(self._runtime.memGetInfo()[0] - before, 0) / self.RELEASE_RATE)

    def copy_rates(self, size: int) -> dict[str, float]:
        source = self.uniform(size // 4, "float32", seed=0)
        target = self.xp.empty_like(source)
        kernel = self.xp.RawKernel(COPY_KERNEL, "copy16")
        count, block = size // 16, 256

        def by_runtime() -> None:
            kind = self._runtime.memcpyDeviceToDevice
            self._runtime.memcpyAsync(target.data.ptr, source.data.ptr, size, kind, 0)

        def by_kernel() -> None:
            kernel((-(-count // block),), (block,), (target, source, np.int64(count)))

        return {
            "cudaMemcpy": self._copy_rate(by_runtime, size),
            "copy kernel": self._copy_rate(by_kernel, size),
        }


def open_device(backend: str) -> Device:
    return Gpu() if backend == "cuda" else Host()
