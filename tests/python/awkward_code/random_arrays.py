"""Random Awkward arrays, of every kind of node, and a comparison of two results."""

import math

import awkward as ak
import numpy as np

contents, Index64 = ak.contents, ak.index.Index64

DTYPES = ["int64", "int64", "float64", "float64", "float32", "bool", "uint8", "int32", "float16"]
WORDS = ["", "a", "ab", "b", "größe", "a longer string", "a longer strinG"]


def random_type(rng, depth=3, leaves="nnnnnnnnst", nodes="lllllrroooRu"):
    """A tree of tuples. Letters are lists, regular lists, options, records and unions."""
    if depth == 0 or rng.random() < 0.15:
        leaf = rng.choice(list(leaves))
        named = {"s": "string", "t": rng.choice(["M8[s]", "m8[ms]"]), "b": "bool", "i": "int64"}
        return (named.get(leaf) or rng.choice(DTYPES),)
    kind = rng.choice(list(nodes))
    if kind == "u":
        names = rng.choice(["A", "B"], 2, replace=False)
        shared = random_type(rng, depth - 1, leaves, nodes.replace("u", ""))
        return "u", *[("R", name, {"x": shared, name.lower(): ("int64",)}) for name in names]
    inner = random_type(rng, depth - 1, leaves, nodes)
    if kind == "R":
        fields = {"x": inner, "y": random_type(rng, depth - 1, leaves, nodes)}
        return "R", rng.choice([None, None, "Thing", "tuple"]), fields
    if kind == "o" and inner[0] in "ou":
        return inner
    return (
        (kind, inner, int(rng.choice([0, 1, 1, 1, 2, 2, 2, 3, 3, 3])))
        if kind == "r"
        else (kind, inner)
    )


def random_layout(rng, kind, length):
    layout = _node(rng, kind, length)
    if not length and rng.random() < 0.1:
        return contents.EmptyArray()
    if layout.is_regular and rng.random() < 0.4:
        plain = layout.maybe_to_NumpyArray()
        layout = layout if plain is None else plain
    if rng.random() < 0.08 and not (layout.is_union or layout.is_option):
        layout = layout.with_parameter("note", int(rng.integers(2)))
    if rng.random() < 0.05 and length and not (layout.is_option or layout.is_union):
        return contents.IndexedArray(Index64(rng.integers(0, length, length)), layout)
    return layout


def _numbers(rng, dtype, length):
    values = rng.integers(-3, 6, length)
    if dtype.startswith("float"):
        values = np.where(rng.random(length) < 0.04, np.nan, values / 2)
    return contents.NumpyArray(values % 2 == 0 if dtype == "bool" else values.astype(dtype))


def _node(rng, kind, length):
    letter, *parts = kind
    if letter == "string":
        return ak.to_layout(["", *map(str, rng.choice(WORDS, length))])[1:]
    if letter == "r":
        inner = random_layout(rng, parts[0], length * parts[1])
        return contents.RegularArray(inner, parts[1], length)
    if letter == "l":
        offsets = np.cumsum([rng.integers(2), *rng.choice([0, 1, 2, 2, 3, 3], length)])
        inner = random_layout(rng, parts[0], int(offsets[-1] + rng.integers(2)))
        lists = contents.ListOffsetArray(Index64(offsets), inner)
        return lists[rng.permutation(length)] if rng.random() < 0.2 else lists
    if letter == "o":
        valid, inner = rng.random(length) < 0.75, _node(rng, parts[0], length)
        if rng.random() < 0.1:
            return contents.UnmaskedArray(inner)
        if rng.random() < 0.1:
            bits = ak.index.IndexU8(np.packbits(valid, bitorder="little"))
            return contents.BitMaskedArray(bits, inner, True, length, True)
        if rng.random() < 0.3:
            return contents.ByteMaskedArray(ak.index.Index8(valid), inner, True)
        index = np.where(valid, rng.permutation(length), -1)
        return contents.IndexedOptionArray(Index64(index), inner)
    if letter == "R":
        name, fields = parts
        return contents.RecordArray(
            [random_layout(rng, field, length) for field in fields.values()],
            None if name == "tuple" else list(fields),
            parameters={"__record__": str(name)} if name not in (None, "tuple") else None,
        )
    if letter == "u":
        tags = ak.index.Index8(rng.integers(0, 2, length).astype("int8"))
        is_optional = rng.random() < 0.3
        members = [_node(rng, ("o", x) if is_optional else x, length) for x in parts]
        return contents.UnionArray(tags, Index64(rng.permutation(length)), members)
    return _numbers(rng, letter, length)


def random_array(rng, length=None, **choices):
    length = int(rng.choice([0, 1, 3, 4, 4, 5, 5])) if length is None else length
    return ak.Array(random_layout(rng, random_type(rng, **choices), length))


def on_host(result):
    """Types and values."""
    if isinstance(result, ak.Array | ak.Record):
        result = ak.to_backend(result, "cpu")
        return result.type, result.tolist()
    if isinstance(result, list | tuple):
        return [on_host(item) for item in result]
    return (str(result.dtype), result.tolist()) if hasattr(result, "dtype") else result


def alike(a, b):
    if isinstance(b, ak.types.ArrayType | ak.types.ScalarType):
        return type(a) is type(b) and a.is_equal_to(b, all_parameters=True)
    if isinstance(b, list | tuple):
        return type(a) is type(b) and len(a) == len(b) and all(map(alike, a, b))
    if isinstance(b, dict):
        return isinstance(a, dict) and list(a) == list(b) and alike([*a.values()], [*b.values()])
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=1e-5, abs_tol=1e-9) or math.isnan(a) and math.isnan(b)
    return repr(a) == repr(b)
