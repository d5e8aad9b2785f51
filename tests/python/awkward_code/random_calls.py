"""Random calls of Awkward's functions. Each maker gives a function and its arguments."""

import operator

import awkward as ak
import numpy as np
from random_arrays import random_array

MAKERS = {}
NUMERIC = {"leaves": "n", "nodes": "llllrroo"}


def maker(function):
    MAKERS[function.__name__] = function
    return function


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def axis_of(rng, x, may_be_none=False):
    if may_be_none and rng.random() < 0.2:
        return None
    most = x.layout.minmax_depth[1]
    return int(rng.integers(-most, most + (rng.random() < 0.1)))


def flag(rng):
    return bool(rng.integers(2))


def numbers_like(rng, x):
    """Numbers that broadcast into `x`, in some of its outer lists."""
    levels = int(rng.integers(max(x.ndim, 1)))
    numbers = (ak.local_index(x, levels) * 7 + int(rng.integers(5))) % 5 - 1
    return ak.mask(numbers, numbers != 2) if rng.random() < 0.3 else numbers


def key_of(rng, x):
    length = len(x)
    return pick(
        rng,
        lambda: int(rng.integers(-2, 3)),
        lambda: slice(None),
        lambda: slice(None),
        lambda: slice(pick(rng, None, 1, -2), pick(rng, None, 2, -1), pick(rng, None, None, 2, -1)),
        lambda: slice(1, None),
        lambda: rng.integers(-1, 2, pick(rng, 2, 2, (2, 2))),
        lambda: pick(rng, "x", "x", ["x"], None, ..., ...),
        lambda: pick(rng, ak.Array([0, None, -1]), ak.Array(rng.random(length) < 0.5)),
    )()


@maker
def slices(rng):
    x = random_array(rng)
    key = tuple(key_of(rng, x) for _ in range(rng.integers(1, 4)))
    return operator.getitem, (x, key[0] if len(key) == 1 else key), {}


@maker
def slices_of_records(rng):
    x = random_array(rng, 4, leaves="n", nodes="llrRRo")
    return operator.getitem, (x, tuple(key_of(rng, x) for _ in range(rng.integers(2, 4)))), {}


@maker
def nested_slices(rng):
    x = random_array(rng, nodes="lllllllrooR")
    numbers = numbers_like(rng, x)
    best = ak.argmax(numbers, axis=-1, keepdims=True, mask_identity=flag(rng))
    key = pick(rng, numbers > 0, numbers > 0, numbers % 2 - 1, best)
    return operator.getitem, (x, pick(rng, key, key, (key, "x"), (key, slice(1)))), {}


@maker
def picks(rng):
    """The key is made on the daemon, which then knows where it points."""
    axis, masks, positions = (
        pick(rng, 1, -1),
        flag(rng),
        pick(rng, ak.argmin, ak.argmax, ak.argsort),
    )
    options = {} if positions is ak.argsort else {"keepdims": True, "mask_identity": masks}

    def best(x):
        chosen = x[positions(x, axis=axis, **options)]
        return chosen, ak.firsts(chosen)

    return best, (random_array(rng, depth=2, leaves="n", nodes="lllo"),), {}


@maker
def ufuncs(rng):
    x = random_array(rng, nodes="llllrroo")
    other = pick(rng, x, numbers_like(rng, x), 2, 1.5, np.float32(2), "ab", x[:1], x[::-1])
    ufunc = pick(rng, np.add, np.subtract, np.less, np.equal, np.not_equal, np.maximum, np.divide)
    return pick(rng, (ufunc, (x, other), {}), (ufunc, (other, x), {}), (np.absolute, (x,), {}))


@maker
def reducers(rng):
    x = random_array(rng, depth=4, leaves="nnnnnnnnt", nodes="llllrroo")
    names = "sum prod any all count count_nonzero min max argmin argmax nansum nanmax nanargmin"
    options = {"axis": axis_of(rng, x, True), "keepdims": flag(rng), "mask_identity": flag(rng)}
    return getattr(ak, pick(rng, *names.split())), (x,), options


@maker
def statistics(rng):
    x = random_array(rng, **NUMERIC)
    name = pick(rng, "mean", "var", "std", "nanmean", "nanvar", "ptp", "softmax")
    options = {"axis": axis_of(rng, x, True), "keepdims": flag(rng), "mask_identity": flag(rng)}
    if name not in ("ptp", "softmax") and rng.random() < 0.3:
        options["weight"] = abs(numbers_like(rng, x)) + 1
    return getattr(ak, name), (x,), options


@maker
def sorts(rng):
    x = random_array(rng, nodes="lllllrooR")
    return pick(rng, ak.sort, ak.argsort), (x, axis_of(rng, x)), {"ascending": flag(rng)}


@maker
def along_an_axis(rng):
    x = random_array(rng)
    name = pick(rng, "num", "firsts", "singletons", "is_none", "local_index")
    if flag(rng):
        name = pick(rng, "flatten", "drop_none", "from_regular", "to_regular")
        return getattr(ak, name), (x,), {"axis": axis_of(rng, x, True)}
    return getattr(ak, name), (x,), {"axis": axis_of(rng, x)}


@maker
def missing_values(rng):
    x = random_array(rng, nodes="llllroooR")
    value = pick(rng, 0, 1.5, [], "a", {"x": 1}, [1])
    return pick(
        rng,
        (ak.fill_none, (x, value, axis_of(rng, x, True)), {}),
        (ak.pad_none, (x, int(rng.integers(4)), axis_of(rng, x)), {"clip": flag(rng)}),
        (ak.mask, (x, numbers_like(rng, x) > 0), {"valid_when": flag(rng)}),
    )


@maker
def values(rng):
    x = random_array(rng)
    dtype = pick(rng, "float32", "int64", "bool", "m8[us]")
    return pick(
        rng,
        (pick(rng, ak.ravel, ak.run_lengths, ak.nan_to_none, ak.nan_to_num, ak.round), (x,), {}),
        (pick(rng, ak.zeros_like, ak.ones_like, ak.without_parameters, ak.unzip), (x,), {}),
        (ak.values_astype, (ak.nan_to_num(x), dtype), {}),
        (ak.full_like, (x, 3), {"dtype": pick(rng, None, dtype)}),
        (pick(rng, ak.with_name, ak.without_field), (x, "x"), {}),
    )


@maker
def broadcasts(rng):
    x = random_array(rng)
    other = pick(rng, numbers_like(rng, x), numbers_like(rng, x), x, 3)
    limit = pick(rng, None, None, 1, 2)
    return pick(
        rng,
        (ak.zip, ({"a": x, "b": other}, limit), {"optiontype_outside_record": flag(rng)}),
        (ak.broadcast_arrays, (x, other), {"depth_limit": limit}),
        (ak.with_field, (x, other, pick(rng, "x", "z", None, ("x", "z"))), {}),
        (ak.where, (numbers_like(rng, x) > 0, x, other), {}),
    )


@maker
def concatenations(rng):
    x = random_array(rng)
    others = [
        pick(rng, x, x[::-1], random_array(rng, len(x)), 1) for _ in range(rng.integers(1, 3))
    ]
    return (
        ak.concatenate,
        ([x, *others], pick(rng, 0, 1, axis_of(rng, x))),
        {"mergebool": flag(rng)},
    )


@maker
def tuples(rng):
    x = random_array(rng)
    axis = pick(rng, 1, axis_of(rng, x))
    if flag(rng):
        function = pick(rng, ak.combinations, ak.argcombinations)
        return function, (x, int(rng.integers(1, 4))), {"axis": axis, "replacement": flag(rng)}
    arrays = [x, *[pick(rng, x, x[::-1], numbers_like(rng, x)) for _ in range(rng.integers(1, 3))]]
    nested = pick(rng, None, True, [0])
    return pick(rng, ak.cartesian, ak.argcartesian), (arrays, axis), {"nested": nested}


@maker
def unflattening(rng):
    x = random_array(rng, nodes="lllllrooR")
    axis = int(rng.integers(max(x.ndim - 1, 1)))
    flat, counts = ak.flatten(x, axis + 1), ak.ravel(ak.num(x, axis + 1))
    return ak.unflatten, (flat, pick(rng, counts, counts, counts, 2, counts + 1), axis), {}
