"""Random calls on random types give Awkward's own types, values and errors."""

import collections
import os
import warnings
import zlib

import awkward as ak
import numpy as np
import pytest
from random_arrays import alike, on_host
from random_calls import MAKERS

import arrayd

COUNT = round(150 * float(os.environ.get("ARRAYD_TEST_SCALE", "1")))
SEED = int(os.environ.get("ARRAYD_TEST_SEED", "0"))
USERS_ERRORS = (IndexError, ValueError, TypeError)


def lifted(gpu, value):
    if isinstance(value, list | tuple):
        return type(value)(lifted(gpu, item) for item in value)
    if isinstance(value, dict):
        return {key: lifted(gpu, item) for key, item in value.items()}
    return gpu.awkward(value) if isinstance(value, ak.Array) else value


def outcome(function, arguments, options):
    try:
        result = function(*arguments, **options)
        return (
            on_host(result)
            if not isinstance(result, ak.Array) or ak.is_valid(ak.to_backend(result, "cpu"))
            else RuntimeError()
        )
    except Exception as error:  # noqa: BLE001 (it is compared)
        return error


def verdict(gpu, make, rng):
    """Where the call ran, or else what is wrong."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            function, arguments, options = make(rng)
        except (*USERS_ERRORS, AssertionError, NotImplementedError):
            return "no call"
        want = outcome(function, arguments, options)
        if isinstance(want, Exception) and not isinstance(want, USERS_ERRORS):
            return "no call"  # Awkward has a fault
        got = outcome(function, lifted(gpu, arguments), lifted(gpu, options))
    if isinstance(want, Exception):
        # Of several errors, any may be the one that is raised.
        is_right = isinstance(got, USERS_ERRORS)
    else:
        is_right = alike(got, want)
    if not is_right:
        given = f"{function.__name__} {on_host(list(arguments))} {options}"
        return f"{given}\n  gave {got!r}\n  not  {want!r}"
    return "host" if any(w.category is arrayd.DownloadWarning for w in caught) else "daemon"


@pytest.mark.parametrize("kind", MAKERS)
def test_it_does_what_awkward_does(gpu, kind):
    seeds = [[SEED, zlib.crc32(kind.encode()), case] for case in range(COUNT)]
    tally = collections.Counter(verdict(gpu, MAKERS[kind], np.random.default_rng(s)) for s in seeds)
    ran = {where: tally.pop(where, 0) for where in ("daemon", "host", "no call")}
    assert not tally, "\n".join(tally)
    assert ran["daemon"] > 2 * ran["host"]
