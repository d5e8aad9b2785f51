"""The rows of the request-path table. Each measures arrayd, and beside it a limit or a peer."""

import argparse
import contextlib
import importlib
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

from harness.daemon import Daemon
from harness.device import open_device
from harness.record import Json, Record, describe_error
from harness.timing import stopwatch
from request_path import from_python, limits, lookup, neighbours
from request_path.arrayctl import Arrayctl
from request_path.idle import idle_cost
from request_path.observed import compare_daemons

SMALL_ITEMS = 1024
SMALL_ARGMIN = f"reduce --op argmin --size {SMALL_ITEMS}"
BRIEFLY = "--warmup 0.15s --duration 0.6s"
IDLE_CONNECTIONS = 1000
SORTS_ALONE = 31
LOOKUP_ROWS, LOOKUP_COLUMNS = 256, 64


@dataclass
class Outcome:
    """`met` is None when the limit or peer that the target depends on could not be measured."""

    measured: str = ""
    target: str = ""
    met: bool | None = None
    beside: list[str] = field(default_factory=list)
    values: Json = field(default_factory=dict)

    def compare(self, label: str, unit: str, measure: Callable[[], float]) -> float | None:
        try:
            value = self.values[f"{label}, {unit}"] = measure()
        except Exception as error:  # noqa: BLE001
            self.beside.append(f"{label} failed ({describe_error(error)[:120]})")
            return None
        self.beside.append(f"{label} {value:,.{0 if value >= 1000 else 1}f} {unit}")
        return value


class Rows:
    def __init__(
        self, options: argparse.Namespace, record: Record, daemon: Daemon, tcp_address: str
    ) -> None:
        self._options = options
        self._record = record
        self._daemon = daemon
        self._on_gpu = options.backend == "cuda"
        self._size = options.mebibytes << 20
        self._program = options.arrayctl or options.daemon.with_name("arrayctl")
        self._unix = Arrayctl(self._program, daemon.address)
        self._tcp = Arrayctl(self._program, tcp_address)
        self._bare_rates: dict[str, float] = {}

    def all(self) -> dict[str, Callable[[], Outcome]]:
        size = f"{self._options.mebibytes} MiB"
        # First, while the daemon's heap has no freed room in which connections could hide.
        rows: dict[str, Callable[[], Outcome]] = {
            f"idle, {IDLE_CONNECTIONS} connections": self._idle,
            "argmin, one at a time": self._round_trip,
            "argmin, pipelined": partial(self._rate, 1, "--pipeline 16,256", 200_000),
            "argmin, 16 connections": partial(self._rate, 4, "-c 16 --pipeline 1,64", 400_000),
            "argmin, with metrics and logs": self._observed,
            "argmin, from Python": self._python_round_trip,
            "lookup, from C": self._lookup,
            "lookup, from Python": self._python_lookup,
            f"lookup, from {lookup.PROCESSES} Python processes": self._python_lookups,
            "new process to first answer": self._new_process,
        }
        for transport in ("shm", "unix", "tcp"):
            for request in ("put", "get"):
                rows[f"{request} {size}, {transport}"] = partial(self._transfer, request, transport)
        rows[f"{size}, from Python"] = self._python_transfer
        rows[f"beside a sort of {size}"] = self._beside_sort
        rows["beside new expressions"] = self._beside_compiling
        return rows

    @cached_property
    def _launches(self) -> limits.Launches:
        return limits.Launches(self._options.cub)

    @cached_property
    def _torch(self) -> limits.PyTorchArgmin:
        torch = limits.PyTorchArgmin(self._options.backend, SMALL_ITEMS)
        self._record.versions["PyTorch"] = torch.version
        return torch

    @cached_property
    def _pinned_rates(self) -> dict[str, float]:
        return limits.pinned_copy_gbps(open_device(self._options.backend), self._size)

    def _bare_rate(self, transport: str) -> float:
        if transport not in self._bare_rates:
            self._bare_rates[transport] = limits.bare_socket_gbps(transport, self._size)
        return self._bare_rates[transport]

    def _idle(self) -> Outcome:
        share, kib = idle_cost(self._daemon, IDLE_CONNECTIONS)
        return Outcome(
            f"{share:.2%} of a core, {kib:.1f} KiB a connection",
            "< 1%, ≤ 64 KiB",
            share < 0.01 and kib <= 64,
            values={"core_share": share, "kib_a_connection": kib},
        )

    def _round_trip(self) -> Outcome:
        [run] = self._unix.bench(f"{SMALL_ARGMIN} {BRIEFLY} --verify")
        p50, p99 = run["latency_us"]["p50"], run["latency_us"]["p99"]
        outcome = Outcome(f"p50 {p50:.1f} µs, p99 {p99:.1f} µs", values=run)
        outcome.target = "p50 ≤ 22 µs and below PyTorch, p99 ≤ 50 µs"
        if self._on_gpu:
            outcome.compare("launch and wait", "µs", lambda: self._launches.round_trip_us())
        torch = outcome.compare("PyTorch", "µs", lambda: self._torch.round_trip_us())
        outcome.met = p50 <= 22 and p99 <= 50 and (None if torch is None else p50 < torch)
        return outcome

    def _rate(self, threads: int, load: str, target: int) -> Outcome:
        runs = self._unix.bench(f"{SMALL_ARGMIN} {BRIEFLY} {load}")
        rates = {run["pipeline"]: run["requests_per_second"] for run in runs}
        outcome = Outcome(
            ", ".join(f"{rate:,.0f}/s at depth {depth}" for depth, rate in rates.items()),
            f"≥ {target:,}/s",
            max(rates.values()) >= target,
            values={"runs": runs},
        )
        if self._on_gpu:
            label = f"launches on {threads} thread{'s' * (threads > 1)}"
            outcome.compare(label, "/s", lambda: self._launches.per_second(threads))
        if threads == 1:
            outcome.compare("PyTorch", "/s", lambda: self._torch.per_second())
        return outcome

    def _lookup(self) -> Outcome:
        shape = [self._size // (4 * LOOKUP_COLUMNS), LOOKUP_COLUMNS]
        with contextlib.closing(self._daemon.connect()) as connection:
            connection.call("random", shape=shape, dtype="float32", seed=1, out="/lookup")
            try:
                # The warm-up outlasts the compiler.
                [run] = self._unix.bench("lookup --table /lookup --warmup 1s --duration 0.6s")
            finally:
                connection.call("free", names=["/lookup"])
        p50, p99 = run["latency_us"]["p50"], run["latency_us"]["p99"]
        outcome = Outcome(f"p50 {p50:.1f} µs, p99 {p99:.1f} µs", "p50 ≤ 25 µs", p50 <= 25)
        outcome.values = run
        backend = self._options.backend
        outcome.compare(
            "PyTorch", "µs", partial(limits.pytorch_lookup_us, backend, shape, LOOKUP_ROWS)
        )
        return outcome

    def _observed(self) -> Outcome:
        medians = compare_daemons(self._options, self._program, SMALL_ARGMIN)
        plain, observed = medians["plain"], medians["observed"]

        def describe(median: dict[str, float]) -> str:
            return (
                f"p50 {median['p50_us']:.1f} µs, {median['requests_per_second']:,.0f}/s pipelined"
            )

        return Outcome(
            describe(observed),
            "within 3% of a plain daemon",
            observed["p50_us"] <= 1.03 * plain["p50_us"]
            and observed["requests_per_second"] >= 0.97 * plain["requests_per_second"],
            [f"without them {describe(plain)}"],
            dict(medians),
        )

    def _python_round_trip(self) -> Outcome:
        with from_python.connect(self._daemon.address) as connection:
            p50 = from_python.argmin_us(connection, SMALL_ITEMS)
        outcome = Outcome(f"p50 {p50:.1f} µs", "below CuPy", values={"p50_us": p50})
        if self._on_gpu:
            cupy = outcome.compare(
                "CuPy",
                "µs",
                lambda: from_python.argmin_us(importlib.import_module("cupy"), SMALL_ITEMS),
            )
            outcome.met = None if cupy is None else p50 < cupy
        return outcome

    def _python_lookup(self) -> Outcome:
        address, backend = self._daemon.address, self._options.backend
        with lookup.published_table(address, self._size):
            p50 = lookup.median_us(lookup.on_daemon(address, stored=True))
            outcome = Outcome(f"p50 {p50:.1f} µs", "below PyTorch", values={"p50_us": p50})
            outcome.compare(
                "as lazy work",
                "µs",
                lambda: lookup.median_us(lookup.on_daemon(address, stored=False)),
            )
        torch = outcome.compare(
            "PyTorch", "µs", lambda: lookup.median_us(lookup.in_pytorch(backend, self._size))
        )
        outcome.met = None if torch is None else p50 < torch
        return outcome

    def _python_lookups(self) -> Outcome:
        address, backend = self._daemon.address, self._options.backend
        with lookup.published_table(address, self._size):
            rate = lookup.per_second(partial(lookup.on_daemon, address, stored=True))
        outcome = Outcome(f"{rate:,.0f}/s", "≥ 100,000/s", rate >= 100_000, values={"rate": rate})
        outcome.compare(
            "PyTorch",
            "/s",
            lambda: lookup.per_second(partial(lookup.in_pytorch, backend, self._size)),
        )
        return outcome

    def _python_transfer(self) -> Outcome:
        with from_python.connect(self._daemon.address) as connection:
            rates = from_python.transfer_gbps(connection, self._size)
        return Outcome(
            f"up {rates['up']:.1f} GB/s, down {rates['down']:.1f} GB/s",
            "≥ 20 GB/s up, ≥ 10 GB/s down",
            rates["up"] >= 20 and rates["down"] >= 10,
            [f"NumPy's copy to new memory {rates['copy']:.1f} GB/s"],
            dict(rates),
        )

    def _new_process(self) -> Outcome:
        with contextlib.closing(self._daemon.connect()) as connection:
            connection.call("random", shape=[SMALL_ITEMS], dtype="float32", seed=1, out="/small")
        ms = self._unix.new_process_ms("reduce", "x=/small", "op=argmin")
        return Outcome(f"{ms:.2f} ms", "≤ 5 ms", ms <= 5, values={"ms": ms})

    def _transfer(self, request: str, transport: str) -> Outcome:
        arrayctl = self._tcp if transport == "tcp" else self._unix
        workload, count = (f"{request}-shm", 8) if transport == "shm" else (request, 2)
        size = f"--dtype int64 --size {self._options.mebibytes}MiB"
        [run] = arrayctl.bench(f"{workload} {size} --warmup 0.05s --count {count}")
        rate, share = run["gb_per_second"], 0.9 if transport == "shm" else 0.8
        outcome = Outcome(f"{rate:.2f} GB/s", f"≥ {share:.0%} of the limit", values=run)
        if transport == "shm":
            label = "pinned copy" if self._on_gpu else "memcpy"
            limit = outcome.compare(label, "GB/s", lambda: self._pinned_rates[request])
        else:
            limit = outcome.compare("bare socket", "GB/s", lambda: self._bare_rate(transport))
        if limit:
            outcome.measured += f" ({rate / limit:.0%})"
            outcome.met = rate >= share * limit
        return outcome

    def _beside_sort(self) -> Outcome:
        with contextlib.closing(self._daemon.connect()) as connection:
            sort = neighbours.sorting(connection, self._size)
            alone = statistics.median(stopwatch(sort) for _ in range(SORTS_ALONE))
            outcome, times = self._beside(sort)
        slowdown = statistics.median(times) / alone - 1
        outcome.measured += f"; the sort {slowdown:+.1%}"
        outcome.beside.append(f"the sort alone {alone * 1e3:.2f} ms")
        outcome.target = "argmin p99 ≤ 100 µs, the sort ≤ 5% slower"
        outcome.met = outcome.values["argmin"]["latency_us"]["p99"] <= 100 and slowdown <= 0.05
        outcome.values |= {"sort_alone_seconds": alone, "sort_slowdown": slowdown}
        return outcome

    def _beside_compiling(self) -> Outcome:
        with contextlib.closing(self._daemon.connect()) as connection:
            return self._beside(neighbours.compiling(connection))[0]

    def _beside(self, work: Callable[[], object]) -> tuple[Outcome, list[float]]:
        """At a fixed rate, so that a stall counts against every request that it delays.

        Also gives the seconds that each round of the work took beside the argmins.
        """
        load = "--warmup 0.1s --duration 1s --rate 2000 --pipeline 256"
        times: list[float] = []
        with neighbours.repeating(lambda: times.append(stopwatch(work))):
            [ping] = self._unix.bench(f"ping {load}")
            times.clear()
            [argmin] = self._unix.bench(f"{SMALL_ARGMIN} {load}")
        ping_us, argmin_us = ping["latency_us"]["p99"], argmin["latency_us"]["p99"]
        outcome = Outcome(
            f"p99: ping {ping_us:,.0f} µs, argmin {argmin_us:,.0f} µs",
            "ping p99 < 1 ms",
            ping_us < 1000,
            values={"ping": ping, "argmin": argmin},
        )
        return outcome, times
