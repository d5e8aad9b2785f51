"""`arrayd.hist.Hist` holds what `hist.Hist` holds after the same fills."""

import copy
import ctypes
import math
import pickle

import awkward as ak
import hist
import numpy as np
import pytest
from hist import axis
from hist.axis import transform

import arrayd
from arrayd.hist import Hist

pytestmark = pytest.mark.filterwarnings("error::arrayd.DownloadWarning")

FLOWS = [{}, {"flow": False}, {"underflow": False}, {"overflow": False}, {"circular": True}]
EDGES = [-2.4, -0.7, 0.1, 0.3, 2.4]
CONTINUOUS = [
    *[axis.Regular(48, -2.4, 2.4, **options) for options in FLOWS],
    *[axis.Variable(EDGES, **options) for options in FLOWS],
    axis.Regular(100, 0, 1),
    axis.Regular(1, 0.1, 0.7),
    axis.Regular(7, 3, -1.1),
    axis.Variable([-np.inf, 0, np.inf]),
    axis.Regular(30, 0.1, 1000, transform=transform.log),
    axis.Regular(30, 0, 7, transform=transform.sqrt),
    *[axis.Regular(9, 0.5, 3, transform=transform.Pow(power)) for power in (2, 3, 0.3, -2)],
]
DISCRETE = [
    *[axis.Integer(-2, 5, **options) for options in FLOWS],
    axis.Boolean(),
    axis.IntCategory([5, -3, 0, 11]),
    axis.IntCategory([5, -3, 2**31 - 1], overflow=False),
    axis.IntCategory([]),
    axis.Integer(0, 2, growth=True),
    axis.IntCategory([4], growth=True),
]
WORDS = np.array(["mu", "", "e", "größe", "um", "mumu", "e"])


class Pair:
    """One of each class, which get the same fills."""

    def __init__(self, connection, *axes, storage="Double"):
        self.ours, self.theirs = (
            kind(*copy.deepcopy(axes), storage=storage) for kind in (Hist, hist.Hist)
        )
        self._connection = connection

    def fill(self, *args, **named):
        def there(x):
            is_numeric = isinstance(x, np.ndarray) and x.dtype.kind != "U"
            return self._connection.asarray(x) if is_numeric else x

        self.ours.fill(*map(there, args), **{name: there(x) for name, x in named.items()})
        self.theirs.fill(*args, **named)
        return self

    def check(self):
        assert_same(self.ours, self.theirs)


def assert_same(ours, theirs):
    assert tuple(ours.axes) == tuple(theirs.axes)
    assert (ours.variances() is None) == (theirs.variances() is None)
    got, want = (np.asarray(h.view(flow=True)) for h in (ours, theirs))
    assert got.dtype == want.dtype
    for name in want.dtype.names or [...]:
        np.testing.assert_allclose(got[name], want[name], rtol=1e-10, atol=1e-10)


@pytest.fixture
def random():
    return np.random.default_rng(15)


def around(edges):
    edges = np.concatenate([edges, -edges, edges + 4.8, np.round(edges, 2)])
    beside = [np.nextafter(edges, end) for end in (np.inf, -np.inf)]
    return np.concatenate([edges, *beside, [np.nan, np.inf, -np.inf, -1e-20, 0, 1e300, -1e300]])


@pytest.mark.parametrize("binned", CONTINUOUS, ids=repr)
def test_floats_on_and_beside_every_edge(connection, random, binned):
    x = np.append(around(np.append(binned.edges, EDGES)), random.normal(0, 3, 200))
    with np.errstate(over="ignore"):
        narrow = x.astype(np.float32)
    for items in (x, narrow, random.integers(-5, 5, 50)):
        Pair(connection, binned).fill(items).check()
    Pair(connection, axis.Boolean(), binned).fill(x > 0, x).check()


@pytest.mark.parametrize("binned", DISCRETE, ids=repr)
@pytest.mark.parametrize("dtype", ["int64", "int8", "uint32", "bool"])
def test_integers(connection, random, binned, dtype):
    x = random.integers(0 if dtype[0] in "ub" else -9, 13, 300).astype(dtype)
    Pair(connection, binned).fill(x[:0]).fill(x[:3]).fill(x).fill(3).check()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "binned", [axis.Regular(3, 0, 0.3, growth=True), axis.Variable(EDGES, growth=True)], ids=repr
)
def test_continuous_axes_grow_in_the_order_of_the_items(connection, binned, seed):
    random = np.random.default_rng(seed)
    pair = Pair(connection, binned, axis.Integer(0, 2), storage="Weight")
    for width in (1, 1, 4):
        # These come last, since hist moves them to ordinary bins if the same fill then grows.
        x = np.append(random.normal(0, width, 500).round(1), [np.inf, np.nan, -np.inf])
        pair.fill(x, random.integers(-1, 3, len(x)), weight=random.random(len(x)))
        pair.fill(-3.0 * width, random.integers(-1, 3, 5))
    pair.check()


@pytest.mark.parametrize("options", [{}, {"overflow": False}, {"growth": True}], ids=str)
def test_strings_on_the_host(connection, random, options):
    pair = Pair(connection, axis.StrCategory(["e", "größe"], **options), axis.Regular(3, 0, 1))
    x = random.random(len(WORDS))
    pair.fill("never", x[:0]).fill("tau", x).fill(WORDS, x).fill([*WORDS[::-1]], x).check()
    pair.ours.fill(WORDS.astype(object), connection.asarray(x))
    assert_same(pair.ours, pair.theirs.fill(WORDS, x))


@pytest.mark.parametrize(
    "storage", ["Double", "Int64", "AtomicInt64", "Unlimited", "Weight", "Mean", "WeightedMean"]
)
def test_storages_and_weights(connection, random, storage):
    axes = axis.IntCategory([], growth=True), axis.Regular(4, 0, 1), axis.Integer(0, 3)
    pair = Pair(connection, *axes, storage=storage)
    x, n = random.normal(0.5, 0.5, 400), random.integers(-1, 4, 400)
    more = {"sample": random.normal(1000, 1, 400)} if "Mean" in storage else {}
    pair.fill(7, x, n, **more).check()
    weights = [2, n + 2] if "Int64" in storage else [0.3, n + 2, random.random(400, np.float32)]
    for weight in weights:
        pair.fill(n, x, 1, weight=weight, **more).fill(7, x, list(n), weight=weight, **more)
    pair.check()


@pytest.mark.skipif(not hasattr(hist.storage, "MultiCell"), reason="this hist has no MultiCell")
def test_many_weights_in_one_cell(connection, random):
    axes = axis.Regular(4, 0, 1), axis.IntCategory([], growth=True)
    pair = Pair(connection, *axes, storage=hist.storage.MultiCell(3))
    x, weights = random.random(50), random.random((50, 3))
    pair.fill(x, np.arange(50) % 3, weight=weights).fill(x, 2, weight=weights).check()


def test_names_and_single_values(connection, random):
    axes = axis.Regular(4, 0, 1, name="x"), axis.Regular(2, 0, 1, name="y", flow=False)
    pair, x = Pair(connection, *axes, storage="Weight"), random.random(20)
    pair.fill(y=x, x=x / 2).fill(x, y=0.7).fill(x, y=7).fill(np.float32(0.2), x, weight=np.inf)
    pair.fill(np.array(0.5), x, weight=np.array(2.0)).fill(np.array(0.5), 0.1)
    pair.fill(0.5, 0.5, weight=np.ones(1)).fill([0.1], [0.2]).check()


def test_fills_wait_for_nothing_and_share_their_binning(tapped, random):
    connection, tap = tapped
    x, n, w = (connection.asarray(random.random(99) * 3).compute() for _ in range(3))
    n, keep = n.astype(int).compute(), x > 1
    h = Hist.new.StrCat([], growth=True).Reg(5, 0, 3).Int(0, 3).Weight()
    tap.take()
    for k in range(6):
        h.fill(f"v{k}", x[keep], n[keep], weight=(w * k)[keep])
    assert not tap.take()
    assert h.values().shape == (6, 5, 3)
    (run,) = [arguments for method, arguments in tap.take() if method == "run"]
    binned = [step["x"] for name, step in run["steps"] if name == "histogram"]
    assert len(binned) == 12 and len(set(binned)) == 1


def test_categories_come_in_order_and_not_from_empty_or_failed_fills(connection):
    x = connection.arange(3)
    h = Hist.new.StrCat(["old"], growth=True).StrCat([], growth=True).Int(0, 3).Weight()
    h.fill("b", "y", x).fill("a", "x", x).fill("old", "y", x).fill("b", "y", x)
    h.fill("empty", "empty", x[x > 5]).fill("c", "x", x)
    h.fill("failed", "failed", x + 2**40).fill("d", "w", x)
    with pytest.raises(ValueError, match="32-bit"):
        h.values()
    assert [list(names) for names in h.axes[:2]] == [["old", "b", "a", "c", "d"], ["y", "x", "w"]]
    assert h.values()[..., 0].tolist() == [[1, 0, 0], [2, 0, 0], [0, 1, 0], [0, 1, 0], [0, 0, 1]]


def test_a_long_calculation_is_sent_ahead_by_its_first_fill(tapped):
    connection, tap = tapped
    h, x = Hist.new.Int(0, 3).Double(), connection.arange(3).compute()
    for _ in range(60):
        x = (x + 1) % 3
    tap.take()
    h.fill(x)
    connection.stats()  # the relay has then seen all that came before
    assert "run" in [method for method, _ in tap.take()]
    assert h.values().tolist() == [1, 1, 1]
    assert "run" not in [method for method, _ in tap.take()]


def test_it_is_a_hist_in_every_way(connection, random):
    def filled():
        axes = (
            axis.StrCategory([], growth=True, name="s", label="S"),
            axis.Regular(6, 0, 1, name="x"),
        )
        pair = Pair(connection, *axes, storage="Weight")
        return pair.fill("a", x, weight=x).fill("b", x / 2)

    x = random.random(100)
    want = filled().theirs
    assert isinstance(filled().ours, hist.Hist)
    for use in (
        lambda h: h["b", 0.2j::2j],
        lambda h: h.project("x"),
        lambda h: h + h.copy() + want,
        lambda h: want + h,
        lambda h: sum([h, h]) * 2,
        lambda h: pickle.loads(pickle.dumps(h)),
        lambda h: h.reset().fill("c", x),
        hist.Hist,
        Hist,
    ):
        assert_same(use(filled().ours), use(want.copy()))
    assert filled().ours.axes["s"].label == "S" and "Sum" in repr(filled().ours)
    pytest.importorskip("mplhep")
    assert filled().ours.plot(ax=pytest.importorskip("matplotlib.figure").Figure().subplots())


def test_a_copy_and_a_later_write_change_nothing(connection):
    x = connection.asarray(np.array([0, 1, 1]))
    h = Hist.new.IntCat([], growth=True).Double().fill(x)
    other = h.copy().fill(x)
    x[0] = 5
    assert (h.values().tolist(), other.values().tolist()) == ([1, 2], [2, 4])


def test_it_outlives_its_connections(daemon):
    h = Hist.new.Reg(2, 0, 2).Double()
    with daemon.connect() as first, daemon.connect() as second:
        h.fill(first.arange(2)).fill(second.arange(1))
    assert h.values().tolist() == [2, 1]


def test_a_long_loop_does_not_keep_its_fills(connection):
    h, x = Hist.new.Reg(2, 0, 2).Int64(), connection.arange(2)
    for _ in range(1100):
        h.fill(x)
    assert len(h._queue.fills) < 100 and h.values().tolist() == [1100, 1100]


def test_bad_arguments_raise_at_once(connection):
    h, x = Hist.new.Reg(2, 0, 2, name="x").Int(0, 2, name="n").Double(), connection.arange(3)
    for error, text, args, named in [
        (ValueError, "3 and 2 items", (x, x[:2]), {}),
        (ValueError, "3 and 1 items", (x, x), {"weight": [1.0]}),
        (ValueError, "3 and 1 items", (1, 1), {"weight": x}),
        (ValueError, "1D", (x.reshape(3, 1), x), {}),
        (ValueError, "1D", (connection.asarray([[1], [], [2]]), x), {}),
        (ValueError, "name y", (x,), {"y": x}),
        (TypeError, r"\['n'\]", (x,), {}),
        (TypeError, "integer", (x, x / 2), {}),
        (TypeError, "integer", (x, 0.5), {}),
        (TypeError, "sample", (x, x), {"sample": x}),
    ]:
        with pytest.raises(error, match=text):
            h.fill(*args, **named)
    assert h.empty(flow=True)


def test_a_fill_that_fails_later_raises_once_and_costs_no_other(daemon):
    with daemon.connect() as connection:
        h, x = Hist.new.Int(0, 3).Double(), connection.arange(3)
        h.fill(x).fill(x + 2**40).fill(x[x + 1]).fill(x[x > 0], weight=x[x > 1]).fill(x)
    with pytest.raises(ValueError, match="(?s)32-bit.*test_hist.py"):
        h.values()
    with pytest.raises(IndexError):
        h.values()
    with pytest.raises(ValueError, match="shape|length"):
        h.values()
    assert h.values(flow=True).tolist() == [0, 2, 2, 2, 0]


def test_what_only_hist_can_do_downloads_and_says_so(connection, random):
    function = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)
    own = transform.Function(math.asinh, math.sinh, convert=function)
    x = random.random(50) * 3
    for pair, weight in [
        (Pair(connection, axis.Regular(4, 0, 2), storage="Int64"), x),
        (Pair(connection, axis.Regular(4, 0, 2, transform=own)), None),
    ]:
        with pytest.warns(arrayd.DownloadWarning, match="Hist.fill"):
            pair.fill(x, weight=weight)
        assert pair.ours.values(flow=True).tolist() == pair.theirs.values(flow=True).tolist()


def test_programs_return_histograms(tapped, random):
    connection, tap = tapped

    def analyse(x, n, scale, kind):
        h = kind.new.StrCat([], growth=True).Reg(5, 0, 1).Int(0, 3).Weight()
        keep = x > 0.5
        h.fill("all", x, n).fill("high", x[keep], n[keep], weight=x[keep] * scale)
        h += h.copy().fill("again", x, 1, weight=scale)
        return h, kind.new.IntCat([], growth=True).Double().fill(n)

    traced = arrayd.program(lambda x, n, scale: analyse(x, n, scale, Hist))
    for size, top in [(50, 1), (7, 0.4), (0, 1), (90, 1)]:
        x, n = random.random(size) * top, random.integers(0, 5, size)
        got = traced(connection.asarray(x), connection.asarray(n), size / 10)
        for ours, theirs in zip(got, analyse(x, n, size / 10, hist.Hist), strict=True):
            assert_same(ours, theirs)
    assert [method for method, _ in tap.take()].count("define") == 1


def test_a_program_cannot_fill_a_histogram_from_outside(connection):
    h, x = Hist.new.Reg(2, 0, 2).Double(), connection.arange(2)
    with pytest.raises(arrayd.TracingError, match="made outside"):
        arrayd.program(lambda x: h.fill(x))(x)
    with pytest.raises(TypeError, match="argument of type Hist"):
        arrayd.program(lambda h, x: h.fill(x))(h, x)
    assert arrayd.program(lambda x: h.copy().fill(x))(x).sum() == 2 and h.sum() == 0


def test_awkward_arrays_of_numbers_options_and_strings(connection):
    x = ak.Array([0.5, None, 1.5, 7.0, np.nan, 0.1, 0.2, None])
    words = ak.Array([*WORDS, "nu"])
    for growth in (False, True):
        made = []
        for kind, lift in ((Hist, connection.awkward), (hist.Hist, ak.Array)):
            h = kind.new.StrCat(["e"], growth=growth).Reg(2, 0, 2).Weight()
            items, names, keep = lift(x), lift(words), lift(~ak.is_none(x))
            h.fill(names[keep], items[keep], weight=ak.local_index(items)[keep])
            h.fill(lift(words[[7, 7, 0, 7, 3, 1]]), items[keep]).fill("e", lift(ak.Array([])))
            made.append(h)
        assert_same(*made)


def test_none_is_refused_as_by_hist(connection):
    x = ak.Array([0.5, None])
    with pytest.raises(ValueError, match="None"):
        hist.Hist.new.Reg(2, 0, 2).Double().fill(x)
    for given in ({"x": connection.awkward(x)}, {"x": [1, 1], "weight": connection.awkward(x)}):
        h = Hist.new.Reg(2, 0, 2, name="x").Double().fill(**given)
        with pytest.raises(ValueError, match="(?s)None.*drop_none.*test_hist.py"):
            h.values()
        assert h.empty(flow=True)


def test_fill_flattened(connection):
    jets = ak.Array([[{"x": 0.5, "n": 1}, None], None, [], [{"x": 1.5, "n": 0}, {"x": 9, "n": 1}]])
    weights, made = np.array([2.0, 3, 4, 5]), []
    for kind, lift in ((Hist, connection.awkward), (hist.Hist, ak.Array)):
        h, there = kind.new.Reg(2, 0, 2, name="x").Int(0, 2, name="n").Weight(), lift(jets)
        h.fill_flattened(there, weight=weights).fill_flattened(there.x, n=lift([0, 1, 1, 0]))
        made.append(h)
    assert_same(*made)
    lists, table = ak.Array([[0.5, 1.5], [], [0.1], []]), np.array([[0.5], [1.5]])
    for given in ((lists, weights), (table, weights)):
        ours, theirs = (kind.new.Reg(2, 0, 2).Reg(4, 2, 6).Double() for kind in (Hist, hist.Hist))
        ours.fill_flattened(connection.asarray(given[0]), given[1])
        assert_same(ours, theirs.fill_flattened(*given))
