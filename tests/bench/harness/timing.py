"""Medians that spend about the same time on fast and slow work."""

import statistics
import time
from collections.abc import Callable

MOST_SAMPLES = 21
SLOW_SECONDS = 0.25


def stopwatch(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(sample: Callable[[], float], budget: float) -> float:
    """The median of samples that fill `budget` seconds: at least three, or one if it is slow.

    The caller has already warmed the work up.
    """
    samples = [sample()]
    if samples[0] < SLOW_SECONDS:
        while len(samples) < 3 or (len(samples) < MOST_SAMPLES and sum(samples) < budget):
            samples.append(sample())
    return statistics.median(samples)
