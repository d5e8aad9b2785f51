"""To and from Awkward, PyArrow and Python's own lists."""

import awkward as ak
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import arrayd
from samples import assert_same, assert_same_lists, lists


@given(array=lists(elements=lambda dtype: None), data=st.data())
def test_sliced_awkward_and_arrow_arrays(daemon, array, data):
    start, stop = sorted(data.draw(st.integers(0, len(array))) for _ in range(2))
    records = ak.zip({"x": array, "n": ak.local_index(array)})
    with daemon.connect() as connection:
        for whole in (
            array,
            records,
            ak.zip({"lists": records, "n": ak.num(array)}, depth_limit=1),
        ):
            assert_same_lists(connection.asarray(whole[start:stop]), whole[start:stop])
            assert_same_lists(connection.asarray(whole[::-2]), whole[::-2])
            for narrow in (False, True):
                arrow = ak.to_arrow(whole, extensionarray=narrow, list_to32=narrow)
                assert_same_lists(connection.asarray(arrow[start:stop]), whole[start:stop])
                chunked = pa.chunked_array([arrow[:start], arrow[start:]])
                assert_same_lists(connection.asarray(chunked), whole)
            back = connection.asarray(whole).to_arrow()
            back.validate(full=True)
            assert repr(back.to_pylist()) == repr(whole.tolist())
        assert_same_lists(connection.asarray(array[:, 1:]), array[:, 1:])


def test_nulls_that_a_slice_hides_do_not_count(connection):
    rows = [[None], [1, 2], [], None]
    for array in (ak.Array(rows), pa.array(rows), ak.from_arrow(pa.array(rows))):
        assert connection.asarray(array[1:3]).tolist() == [[1, 2], []]


def test_lists_of_one_size_are_another_axis(connection):
    array = np.arange(24).reshape(4, 3, 2)
    x = connection.asarray(array)
    for converted in (x.to_arrow(), x.to_awkward(), ak.to_regular(ak.Array(array.tolist()), None)):
        assert_same(connection.asarray(converted[1:3]), array[1:3])
    assert connection.asarray(np.empty((2, 0))).to_arrow().to_pylist() == [[], []]


def test_other_layouts(connection):
    views = pa.ListViewArray.from_arrays([2, 0], [1, 3], [5, 6, 7])
    assert connection.asarray(views).tolist() == [[7], [5, 6, 7]]
    assert connection.asarray(pa.array([4, 4, 9]).dictionary_encode()).tolist() == [4, 4, 9]
    for empty in (ak.Array([[], []]), pa.array([[], []])):
        assert connection.asarray(empty).tolist() == [[], []]
    rows = [{"a": 1, "b": [{"c": 2.5}]}, {"a": 2, "b": []}]
    for table in (rows, pa.Table.from_pylist(rows), pa.RecordBatch.from_pylist(rows)):
        assert connection.asarray(table).tolist() == rows
    structured = np.array([(1, 0.5)], [("n", "int8"), ("x", ">f4")])
    assert connection.asarray(structured).tolist() == [{"n": 1, "x": 0.5}]
    assert connection.asarray([np.float32([1]), np.float32([])]).dtype == "float32"


@pytest.mark.parametrize("library", [ak.Array, pa.array, list])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([1, None], "the array has nulls"),
        ([[1], None], "the array has nulls"),
        ([[1, None], []], "the array has nulls"),
        ([{"a": [{"b": None}, {"b": 1}]}], "field 'a.b' has nulls"),
        (["text"], "the array holds strings"),
        ([{"a": 1, "name": ["text"]}], "field 'name' holds strings"),
        ([[[1], []], []], "the array has lists within lists"),
        ([[{"hits": [1]}, {"hits": []}], []], "field 'hits' has lists within lists"),
    ],
)
def test_what_cannot_be_represented(connection, library, rows, message):
    with pytest.raises(arrayd.UnrepresentableError, match=message):
        connection.asarray(library(rows))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.longdouble([1]), "float128"),
        (np.array([1j]), "complex128"),
        (np.array(["2020"], "datetime64[Y]"), "datetime64"),
        (np.ma.array([1, 2], mask=[0, 1]), "nulls"),
        (np.zeros((1,) * 9), "9 axes"),
        (ak.Array([1, [2]]), "a mixture of types"),
        ([1, [2]], "mixes lists and single values"),
        (pa.array([1], pa.timestamp("s")), "timestamp"),
        (pa.array([[(1, 2)]], pa.map_(pa.int8(), pa.int8())), "map"),
        (pa.DictionaryArray.from_arrays([0], pa.array([None], pa.int8())), "nulls"),
    ],
)
def test_other_types_are_named(connection, data, message):
    with pytest.raises(arrayd.UnrepresentableError, match=message):
        connection.asarray(data)


@pytest.mark.parametrize("convert", [ak.Array, pa.array, list])
def test_other_libraries_arrays_as_operands_and_indices(connection, convert):
    x, flat = connection.asarray([[1, 2], [3]]), connection.arange(2)
    same = convert([[10, 20], [30]])
    assert (x + same).tolist() == [[11, 22], [33]]
    assert (x * convert([1, 2])).tolist() == [[1, 2], [6]]
    assert x[convert([[False, True], [True]])].tolist() == [[2], [3]]
    assert x[convert([[-1], [0]])].tolist() == [[2], [3]]
    assert x[convert([1])].tolist() == [[3]]
    assert arrayd.zip(a=x, b=same).b.tolist() == [[10, 20], [30]]
    assert arrayd.cartesian(x, same)[1].tolist() == [[10, 20, 10, 20], [30]]
    assert flat[convert([1, 0])].tolist() == [1, 0]
    if convert is not list:
        assert (flat + same).tolist() == [[10, 20], [31]]


@pytest.mark.parametrize(
    "holed", [ak.Array([1, None]), pa.array([1, None]), np.ma.array([1, 0], mask=[0, 1])]
)
def test_nulls_are_refused_wherever_they_come_in(connection, holed):
    x, lists = connection.arange(2), connection.asarray([[1], []])
    for use in (
        lambda: x + holed,
        lambda: x[holed],
        lambda: x.take(holed),
        lambda: x.__setitem__(..., holed),
        lambda: x.histogram(weights=holed),
        lambda: lists[holed],
        lambda: lists.firsts(holed),
        lambda: connection.asarray(holed, float),
        lambda: connection.asarray([1, None], float),
    ):
        with pytest.raises(arrayd.UnrepresentableError, match="nulls"):
            use()


def test_pyarrow_takes_arrays_directly(connection):
    table = pa.table({"x": np.float32([1, 2]), "y": pa.array([[1], []], pa.large_list(pa.int8()))})
    record = connection.asarray(table)
    assert pa.table(record) == pa.table(dict(record)) == table
    assert pa.array(record.x, pa.float64()) == pa.array([1.0, 2.0])
    assert pa.array(record).to_pylist() == table.to_pylist()
    with pytest.warns(arrayd.DownloadWarning):
        assert ak.Array(record).tolist() == table.to_pylist()


def test_a_dtype_neither_wraps_nor_rounds_pythons_integers(connection):
    for data in ([300], [[1], [2, 300]], {"x": [300]}, [{"x": 300}], 300):
        with pytest.raises(OverflowError, match="300"):
            connection.asarray(data, "int8")
    with pytest.raises(OverflowError, match="299"):
        connection.arange(300, dtype="int8")
    assert connection.asarray([2**60 + 1, 1.0], int).tolist() == [2**60 + 1, 1]


def test_rows_that_are_arrays(connection):
    rows = [np.int8([1, 2]), np.array([]), np.int8([3])]
    for data in (rows, np.array(rows, object)):
        x = connection.asarray(data)
        assert (x.dtype, x.tolist()) == (np.int8, [[1, 2], [], [3]])
    assert connection.asarray([x[0], x[2]]).tolist() == [[1, 2], [3]]
