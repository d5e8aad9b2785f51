"""Histogram, and the libraries that take it."""

import pickle

import hist
import matplotlib.figure
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import arrayd
from samples import arrays

VALUES = [-1, 0, 0.5, 1.5, 1.75, 2, np.nan]


def test_bins_are_half_open_and_nothing_is_dropped(connection):
    x = connection.asarray(VALUES)
    for h in (x.histogram(2, (0, 2)), x.histogram([0, 1, 2])):
        assert (h.values().tolist(), h.edges.tolist()) == ([2, 2], [0, 1, 2])
        assert (h.underflow, h.overflow, h.nan) == (1, 1, 1)
    assert repr(h) == "<arrayd.Histogram of 2 bins over [0, 2): 4 inside, 1 below, 1 above, 1 NaN>"
    assert x.histogram(3).values(flow=True).tolist() == [0, 2, 1, 3, 0]


def assert_as_numpy(connection, array, *arguments, **options):
    x = connection.asarray(array)
    array = array.astype("uint8") if array.dtype == bool else array
    try:
        expected = np.histogram(array, *arguments, **options)
    except ValueError:
        with pytest.raises(ValueError):
            np.histogram(x, *arguments, **options)
        return
    counts, edges = np.histogram(x, *arguments, **options)
    assert counts.tolist() == expected[0].tolist()
    for found in (edges, np.histogram_bin_edges(x, *arguments)):
        assert (found.dtype, found.tolist()) == (expected[1].dtype, expected[1].tolist())


@given(
    array=arrays(
        st.integers(0, 30), elements=lambda dtype: st.integers(0, 1 if dtype.kind == "b" else 20)
    ),
    bins=st.integers(1, 12) | st.lists(st.integers(0, 20), min_size=2, max_size=6).map(sorted),
    span=st.sampled_from([None, (2, 9), (0.1, 0.7), (3, 3), tuple(np.float32([0.3, 1.9]))]),
)
def test_numpy_histogram_is_numpys(daemon, array, bins, span):
    with daemon.connect() as connection:
        assert_as_numpy(connection, array / 10 if array.dtype.kind == "f" else array, bins, span)


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_numpy_histogram_of_wide_integers(connection, dtype):
    top = np.iinfo(dtype).max
    for first in (2**60 + 1, top - 5000):
        array = np.array([first + n for n in (0, 1, 2, 3, 700, 2500, 4999, 5000)], dtype)
        for bins in (array[:4], array[1::2], array[[0, 2, 2, 7, 7]], 1, 2, 5000):
            assert_as_numpy(connection, array, bins)
        assert_as_numpy(connection, array, array[::2], weights=-(array // 16).astype("int64"))
        assert_as_numpy(connection, array, 2, (array[2], array[-2]))
        counts, edges = np.histogram(connection.asarray(array), [0, first + 1, first + 2])
        assert (counts.tolist(), edges.tolist()) == ([1, 2], [0, first + 1, first + 2])


def test_numpy_histogram_counts_an_infinite_last_edge(connection):
    assert_as_numpy(connection, np.array([-np.inf, 1, np.inf, np.nan]), [-np.inf, 0, np.inf])


def test_wide_integers_get_integer_edges(connection):
    start = 2**62 + 1
    x = connection.arange(start, start + 10)
    for h, edges, values in (
        (x.histogram([start + 1, start + 2, start + 9]), [1, 2, 9], [1, 7]),
        (x.histogram(3, (start + 1, start + 9)), [1, 4, 7, 9], [3, 3, 2]),
        (x.histogram(2), [0, 5, 10], [5, 5]),
    ):
        assert ((h.edges - start).tolist(), h.values().tolist()) == (edges, values)
    assert f"[{start}, {start + 10})" in repr(h)
    hashes = connection.asarray([2**63 - 1, 2**63, 2**64 - 2])
    assert hashes.histogram(2, (0, 2**64)).values().tolist() == [1, 2]
    assert hashes.histogram(2, (0, 10**30)).values().tolist() == [3, 0]
    with pytest.raises(arrayd.InvalidError, match="different bins"):
        x.histogram([0, start]) + x.histogram([0.0, float(start)])
    with pytest.raises(arrayd.InvalidError, match="would round"):
        hist.Hist(h)
    with pytest.raises(arrayd.UnrepresentableError, match=f"bins holds {start}"):
        x.histogram([start, np.inf])


def test_weights_for_items_or_for_lists(connection):
    x = connection.asarray([[0.5, 1.5], [], [1.5]])
    by_list = x.histogram(2, (0, 2), weights=[2, 9, 3])
    assert (by_list.values().tolist(), by_list.variances().tolist()) == ([2, 5], [4, 13])
    assert x.histogram(2, (0, 2), weights=x).values().tolist() == [0.5, 3]
    assert x.flatten().histogram(2, (0, 2), weights=2).values().tolist() == [2, 4]


def test_hist_and_matplotlib_take_it(connection):
    x = connection.asarray(VALUES)
    for bins, axis in ((4, hist.axis.Regular(4, 0, 2)), ([0, 1, 2], hist.axis.Variable([0, 1, 2]))):
        for storage, weight in (("int64", None), ("weight", 3)):
            found = hist.Hist(x.histogram(bins, (0, 2), weights=weight))
            expected = hist.Hist(axis, storage=storage).fill(VALUES, weight=weight)
            assert repr(found) == repr(expected)
            assert found.view(flow=True).tolist() == expected.view(flow=True).tolist()
    steps = matplotlib.figure.Figure().subplots().stairs(*x.histogram(2, (0, 2))).get_data()
    assert (steps.values.tolist(), steps.edges.tolist()) == ([2, 2], [0, 1, 2])
    assert list(x.histogram(2, (0, 2)).axes[0]) == [(0, 1), (1, 2)]


def test_it_merges_pickles_and_outlives_its_connection(daemon):
    with daemon.connect() as connection:
        x = connection.asarray(VALUES)
        parts = [x[:3].histogram(2, (0, 2)), x[3:].histogram(2, (0, 2))]
        whole, other = x.histogram(2, (0, 2)), x.histogram(3, (0, 2))
    assert pickle.loads(pickle.dumps(sum(parts))) == whole != parts[0]
    with pytest.raises(arrayd.InvalidError, match="different bins"):
        whole + other
