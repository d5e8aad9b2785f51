"""Behaviours on the daemon: a user's own, vector's and coffea's, by themselves and in programs."""

import warnings

import awkward as ak
import numpy as np
import pytest
import uproot
import vector
from random_arrays import alike, on_host

import arrayd

pytestmark = pytest.mark.filterwarnings("error::arrayd.DownloadWarning")

COORDINATES = {"pt": (20, 90), "eta": (-2, 2), "phi": (-3, 3), "mass": (1, 9)}


def particles(rng, events=40):
    counts = rng.poisson(2, events)
    columns = {name: rng.uniform(*ends, counts.sum()) for name, ends in COORDINATES.items()}
    return ak.unflatten(ak.zip(columns | {"charge": rng.choice([-1, 1], counts.sum())}), counts)


def momenta(seed):
    x = particles(np.random.default_rng(seed))
    return ak.with_name(x, "Momentum4D", behavior=vector.backends.awkward.behavior)


def pairs(x):
    return ak.unzip(ak.combinations(x, 2))


def check(got, want):
    assert ak.backend(got) == "arrayd"
    got = ak.to_backend(got, "cpu")
    assert ak.almost_equal(got, ak.materialize(want), rtol=1e-4, atol=1e-4, check_parameters=False)


@pytest.mark.parametrize("as_program", [False, True], ids=["lazy", "program"])
@pytest.mark.parametrize(
    "work",
    [
        lambda x: sum(pairs(x)[1:], pairs(x)[0]).mass,
        lambda x: pairs(x)[0].deltaR(pairs(x)[1]),
        lambda x: (x * 2).to_xyzt(),
        lambda x: x.boost(ak.firsts(x)).pt,
        lambda x: x.rotateZ(0.5).px,
        lambda x: ak.sum(x, axis=1).energy,
        lambda x: ak.firsts(x[ak.argmax(x.pt, axis=1, keepdims=True)]).rapidity,
    ],
)
def test_four_vectors(connection, work, as_program):
    there = arrayd.program(work) if as_program else work
    for seed in range(2):
        check(there(connection.awkward(momenta(seed))), work(momenta(seed)))


def test_a_formula_is_one_expression(tapped):
    gpu, tap = tapped
    a, b = pairs(gpu.awkward(momenta(0)))
    ak.materialize((a + b).mass)
    [(_, arguments)] = tap.take()
    assert [step for step, _ in arguments["steps"]] == ["combinations", "eval"]


def test_a_users_own_behaviour(connection):
    class Points(ak.Array):
        def distance(self):
            return np.hypot(self.x, self.y)

    behavior = {("*", "Point"): Points, (np.equal, "Point", "Point"): lambda a, b: a.x == b.x}
    host = ak.zip({"x": [[3, 5], []], "y": [[4, 12], []]}, with_name="Point", behavior=behavior)
    there = connection.awkward(host)
    assert isinstance(there[:, :1], Points) and there.distance().tolist() == [[5, 13], []]
    assert alike(on_host(there == there[:, ::-1]), on_host(host == host[:, ::-1]))
    with pytest.raises(TypeError, match="no add overloads"):
        there + there


@pytest.fixture
def nanoevents(tmp_path):
    """Reads a file of that seed, whose jets point to generated ones."""
    pytest.importorskip("coffea")
    from coffea.nanoevents import NanoAODSchema, NanoEventsFactory

    def read(seed):
        rng, path = np.random.default_rng(seed), tmp_path / f"{seed}.root"
        tree = {name: particles(rng) for name in ("Jet", "GenJet", "GenPart", "Muon", "Electron")}
        matches = ak.local_index(tree["Jet"].pt) - 1
        tree["Jet"]["genJetIdx"] = ak.where(matches < ak.num(tree["GenJet"]), matches, -1)
        tree["Muon"]["isGlobal"] = tree["Muon"].pt > 50
        tree |= {name: ak.Array(np.arange(40)) for name in ("run", "luminosityBlock", "event")}
        if not path.exists():
            with uproot.recreate(path) as file:
                file.mktree("Events", {n: x.type.content for n, x in tree.items()}).extend(tree)
        with warnings.catch_warnings(action="ignore"):  # of the collections that it lacks
            files = {str(path): "Events"}
            return NanoEventsFactory.from_root(
                files, schemaclass=NanoAODSchema, mode="virtual"
            ).events()

    return read


def dileptons(events):
    leptons = ak.concatenate([events.Muon, events.Electron], axis=1)
    a, b = pairs(ak.with_name(leptons, "PtEtaPhiMCandidate"))
    return (a + b)[a.charge != b.charge].mass


@pytest.mark.parametrize("as_program", [False, True], ids=["lazy", "program"])
@pytest.mark.parametrize(
    "work",
    [
        lambda e: e.Jet.matched_gen.pt,
        lambda e: e[ak.num(e.Muon) > 1].Jet[:, ::-1].matched_gen.eta,
        lambda e: e.Muon.delta_r(e.Muon.nearest(e.Jet, threshold=2)),
        lambda e: ak.all(e.Jet.metric_table(e.Electron) > 0.4, axis=2),
        lambda e: e.Muon.sum().mass2,
        dileptons,
    ],
)
def test_nanoevents(connection, nanoevents, work, as_program):
    there = arrayd.program(work) if as_program else work
    for seed in range(2):
        check(there(connection.awkward(nanoevents(seed))), work(nanoevents(seed)))


def test_cross_references_of_events_that_were_cut_before_the_upload(connection, nanoevents):
    events = nanoevents(0)
    check(connection.awkward(events[5:20]).Jet.matched_gen.pt, events[5:20].Jet.matched_gen.pt)


def test_a_programs_result_refers_to_its_own_events(connection, nanoevents):
    hard = arrayd.program(lambda e: e.Jet[e.Jet.pt > 40])
    for seed in range(2):
        events = nanoevents(seed)
        want = events.Jet[events.Jet.pt > 40].matched_gen.pt
        check(hard(connection.awkward(nanoevents(seed))).matched_gen.pt, want)
