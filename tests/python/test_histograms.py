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


@given(
    array=arrays(
        st.integers(0, 30), elements=lambda dtype: st.integers(0, 1 if dtype.kind == "b" else 20)
    ),
    span=st.sampled_from([None, (2, 9)]),
)
def test_numpy_histogram_closes_its_last_bin(daemon, array, span):
    array = array.astype("uint8") if array.dtype == bool else array
    with daemon.connect() as connection:
        counts, edges = np.histogram(connection.asarray(array), 7, span)
    np.testing.assert_allclose(edges, np.histogram(array, 7, span)[1], rtol=1e-6)
    assert counts.tolist() == np.histogram(array, edges)[0].tolist()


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
