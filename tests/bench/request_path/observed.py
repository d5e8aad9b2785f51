"""What metrics, JSON logs and a slow-request threshold cost, beside a daemon with none of them."""

import argparse
import contextlib
import http.client
import statistics
from collections.abc import Callable
from pathlib import Path

from harness.daemon import Daemon
from request_path.arrayctl import Arrayctl
from request_path.neighbours import repeating
from request_path.ports import free_port

ROUNDS = 7
BRIEFLY = "--warmup 0.05s --duration 0.25s"
SCRAPES_A_SECOND = 20
SMALL = ("--memory-limit", "256MiB")


def scraper(port: int) -> Callable[[], None]:
    def scrape() -> None:
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", port, timeout=5)
        ) as connection:
            connection.request("GET", "/metrics")
            if b"arrayd_requests_total" not in connection.getresponse().read():
                raise RuntimeError("/metrics has no count of requests")

    return scrape


def compare_daemons(
    options: argparse.Namespace, arrayctl: Path, workload: str
) -> dict[str, dict[str, float]]:
    """For the plain and the observed daemon, the medians over rounds in which they take turns."""
    port = free_port()
    flags = ("--metrics", f"127.0.0.1:{port}", "--log-format", "json", "--slow-request", "10ms")
    samples: dict[str, list[tuple[float, float]]] = {"plain": [], "observed": []}

    def measure(name: str, daemon: Daemon) -> None:
        client = Arrayctl(arrayctl, daemon.address)
        alone, pipelined = client.bench(f"{workload} {BRIEFLY} --pipeline 1,256")
        samples[name].append((alone["latency_us"]["p50"], pipelined["requests_per_second"]))

    with Daemon(options, *SMALL) as plain, Daemon(options, *SMALL, *flags) as observed:
        for _ in range(ROUNDS):
            measure("plain", plain)
            with repeating(scraper(port), pause=1 / SCRAPES_A_SECOND):
                measure("observed", observed)
    return {
        name: {
            "p50_us": statistics.median(p50 for p50, _ in rounds),
            "requests_per_second": statistics.median(rate for _, rate in rounds),
        }
        for name, rounds in samples.items()
    }
