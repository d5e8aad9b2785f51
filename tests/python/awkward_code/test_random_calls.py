"""Random calls on random types give Awkward's own types, values and errors."""

import collections
import os
import warnings
import zlib

import awkward as ak
import numpy as np
import pytest
from awkward_faults import is_awkwards_fault
from random_arrays import alike, on_host
from random_calls import MAKERS

import arrayd

COUNT = round(120 * float(os.environ.get("ARRAYD_TEST_SCALE", "1")))
SEED = int(os.environ.get("ARRAYD_TEST_SEED", "0"))
USERS_ERRORS = (IndexError, ValueError, TypeError)


def mapped(change, value):
    if isinstance(value, list | tuple):
        return type(value)(mapped(change, item) for item in value)
    if isinstance(value, dict):
        return {key: mapped(change, item) for key, item in value.items()}
    return change(value) if isinstance(value, ak.Array) else value


def outcome(function, arguments, options):
    try:
        result = function(*arguments, **options)
        if isinstance(result, ak.Array) and not ak.is_valid(ak.to_backend(result, "cpu")):
            raise RuntimeError(ak.validity_error(ak.to_backend(result, "cpu")))
        return on_host(result)
    except Exception as error:  # noqa: BLE001 (it is compared)
        return error


def agrees(got, want):
    if not isinstance(want, Exception):
        return alike(got, want)
    # Any other error is a fault of Awkward's. Where two errors apply, either may be raised.
    return isinstance(got, USERS_ERRORS) or not isinstance(want, USERS_ERRORS)


def verdict(gpu, make, rng):
    """Where the call ran, or else what is wrong."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            function, *given = make(rng)
        except (*USERS_ERRORS, AssertionError, NotImplementedError):
            return "no call"
        there = mapped(gpu.awkward, given)
        got, want = outcome(function, *there), outcome(function, *given)
        # Some of Awkward's results differ with the nodes that hold the same values.
        back = mapped(lambda x: ak.to_backend(x, "cpu"), there)
        if not agrees(got, want) and not agrees(got, outcome(function, *back)):
            if is_awkwards_fault(function, *given, want):
                return "no call"
            return f"{function.__name__} {on_host(given[0])} {given[1]}\n  gave {got!r}\n  not  {want!r}"
    return "host" if any(w.category is arrayd.DownloadWarning for w in caught) else "daemon"


@pytest.mark.parametrize("kind", MAKERS)
def test_it_does_what_awkward_does(connection, kind):
    seeds = [[SEED, zlib.crc32(kind.encode()), case] for case in range(COUNT)]
    tally = collections.Counter(
        verdict(connection, MAKERS[kind], np.random.default_rng(s)) for s in seeds
    )
    ran = {where: tally.pop(where, 0) for where in ("daemon", "host", "no call")}
    assert not tally, "\n".join(tally)
    assert ran["daemon"] > ran["host"]


@pytest.mark.parametrize("kind", MAKERS)
def test_a_program_gives_what_the_plain_call_does(connection, kind):
    """Or else it says that it cannot be traced."""
    traced = 0
    for case in range(max(COUNT // 4, 30)):
        rng = np.random.default_rng([SEED, zlib.crc32(kind.encode()), case])
        with warnings.catch_warnings(action="ignore"):
            try:
                function, arguments, options = MAKERS[kind](rng)
            except (*USERS_ERRORS, AssertionError, NotImplementedError):
                continue
            arrays = []
            there = mapped(connection.awkward, (arguments, options))
            mapped(arrays.append, there)

            def call(*given, there=there, function=function):
                inputs = iter(given)
                arguments, options = mapped(lambda _: next(inputs), there)
                return function(*arguments, **options)

            want, got = outcome(call, arrays, {}), outcome(arrayd.program(call), arrays, {})
        # A program refuses a single None, and lengths that would broadcast only as 0 or 1.
        if not isinstance(want, Exception | None) and not isinstance(got, arrayd.TracingError):
            lengths = {len(x) for x in arrays}
            assert alike(got, want) or len(lengths) > 1, f"{function} {on_host(arrays)} {options}"
            traced += 1
    assert traced
