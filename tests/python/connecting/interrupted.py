"""A program that is interrupted, by a timer in place of Ctrl-C: `SCENARIO SETTINGS [ROUNDS]`."""

import concurrent.futures
import contextlib
import json
import random
import signal
import sys
import threading
import time

import numpy as np

import arrayd


def interrupt(work, delay):
    """A lost interrupt fails the program."""
    deadline = time.monotonic() + 30
    try:
        signal.setitimer(signal.ITIMER_REAL, delay)
        while time.monotonic() < deadline:
            work()
    except KeyboardInterrupt:
        return
    sys.exit("an interrupt was lost")


def count_up(gpu, stop):
    """Another thread's updates in place, none of which may be lost or repeated."""
    table, updates = gpu.zeros(50_000, int), 0
    while not stop.is_set() or not updates:
        table[[3, 7]] += 1
        gpu.call("assign", x=table, at=[9], value=table[9] + 1, out=table)
        updates += 1
        if updates % 8 == 0:
            assert np.asarray(gpu.asarray(np.full(150_000, updates))).min() == updates
        time.sleep(0.001)
    assert (table[[3, 7, 9]].tolist(), table.sum().item()) == ([updates] * 3, 3 * updates)


def endless(gpu, _):
    """Work that would outlast the test, unless it is cancelled."""
    row, column = gpu.ones(8000).compute(), gpu.zeros((8000, 1)).compute()

    def work():
        totals = []
        for _ in range(40):
            x = row + column
            for _ in range(30):
                x = np.sin(x)
            totals.append((x > 0).sum())
        sum(totals).item()

    for _ in range(2):
        interrupt(work, 0.3)
        assert row.sum().item() == 8000


@arrayd.program
def doubled(x):
    return 2 * x


def anywhere(gpu, rounds):
    large = np.arange(200_000)
    kept, pair = gpu.asarray(large)[:9], gpu.zeros(2, int)

    def work():
        size = 9 if random.random() < 0.9 else len(large)
        y = gpu.asarray(large[:size] + 1)
        wrong = y[y + size].sum()
        assert np.array_equal(np.asarray(y[y > 1]), large[1:size] + 1)
        with contextlib.suppress(arrayd.OutOfRangeError):
            wrong.item()
        assert doubled(y)[0].item() == 2
        assert arrayd.program(np.add)(kept, large[:9]).tolist() == doubled(kept).tolist()
        pair[:] = pair + 1

    for _ in range(rounds):
        interrupt(work, random.uniform(1e-6, 2e-3))
        first, second = pair.tolist()
        assert first == second
    assert kept.tolist() == list(range(9))


def transfers(gpu, rounds):
    """What an interrupted transfer still copies must not reach the next one."""
    first = np.arange(1_500_000)
    second = -first
    kept = gpu.asarray(second)
    for turn in range(rounds // 10):
        work = kept.to_numpy if turn % 2 else lambda: gpu.asarray(first)
        interrupt(work, random.uniform(1e-6, 2e-2))
        assert np.array_equal(kept.to_numpy(), second)


def main(scenario, settings, rounds=250):
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    random.seed(1)
    gpu, stop = arrayd.connect(**json.loads(settings)), threading.Event()
    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        counting = thread.submit(count_up, gpu, stop)
        try:
            scenarios = {"endless": endless, "anywhere": anywhere, "transfers": transfers}
            scenarios[scenario](gpu, int(rounds))
        finally:
            stop.set()
        counting.result()
    left = gpu.call("list")
    assert not left, f"these were never freed: {left}"


if __name__ == "__main__":
    main(*sys.argv[1:])
