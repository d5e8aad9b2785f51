"""The ADL queries in Awkward Array.

Each cuts events early, widens only the columns that it needs to float64, and computes a
four-vector once for each particle rather than once for each combination.
"""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

ak = importlib.import_module("awkward")

# An Awkward or NumPy array.
Array = Any
Events = dict[str, Array]
Histograms = dict[str, list[int]]

LEPTONS = ("Muon", "Electron")
BINS = 100
TOP_MASS = 172.5
Z_MASS = 91.2


def load(folder: Path, copies: int) -> Events:
    """Each collection as an array of records, with the events repeated `copies` times."""
    events = {}
    for name in (*LEPTONS, "Jet", "MET"):
        columns = {path.stem.split(".")[1]: np.load(path) for path in folder.glob(f"{name}.*.npy")}
        if not columns:
            raise SystemExit(f"{folder} has no {name}.*.npy")
        offsets = columns.pop("offsets", None)
        events[name] = ak.zip({key: np.tile(column, copies) for key, column in columns.items()})
        if offsets is not None:
            events[name] = ak.unflatten(events[name], np.tile(np.diff(offsets), copies))
    return events


def histogram(values: Array, hi: float = 200) -> list[int]:
    """Underflow, the bins, overflow and NaN."""
    flat = ak.to_numpy(ak.ravel(values)).astype(np.float64, copy=False)
    slots = np.minimum(np.floor(flat * (BINS / hi)), BINS - 1) + 1
    slots[flat < 0] = 0
    slots[flat >= hi] = BINS + 1
    slots[np.isnan(flat)] = BINS + 2
    return list(np.bincount(slots.astype(np.intp), minlength=BINS + 3).tolist())


def wide(values: Array) -> Array:
    return ak.values_astype(values, np.float64)


def momenta(particles: Array, **more: Array) -> Array:
    pt, eta, phi, mass = (wide(particles[key]) for key in ("pt", "eta", "phi", "mass"))
    x, y, z = pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta)
    energy = np.sqrt(x * x + y * y + z * z + mass * mass)
    return ak.zip({"x": x, "y": y, "z": z, "e": energy, **more})


def total(group: tuple[Array, ...], component: str) -> Array:
    return sum((member[component] for member in group[1:]), start=group[0][component])


def mass_of(*group: Array) -> Array:
    x, y, z, e = (total(group, component) for component in "xyze")
    return np.sqrt(np.maximum(e * e - x * x - y * y - z * z, 0))


def q1(events: Events) -> Histograms:
    return {"q1": histogram(events["MET"].pt)}


def q2(events: Events) -> Histograms:
    return {"q2": histogram(events["Jet"].pt)}


def q3(events: Events) -> Histograms:
    jets = ak.flatten(events["Jet"])
    return {"q3": histogram(jets.pt[abs(jets.eta) < 1])}


def q4(events: Events) -> Histograms:
    return {"q4": histogram(events["MET"].pt[ak.sum(events["Jet"].pt > 40, axis=1) >= 2])}


def q5(events: Events) -> Histograms:
    enough = ak.num(events["Muon"]) >= 2
    muons = ak.to_packed(events["Muon"][enough])
    first, second = ak.unzip(ak.combinations(momenta(muons, charge=muons.charge), 2))
    mass = mass_of(first, second)
    found = ak.any((first.charge != second.charge) & (mass > 60) & (mass < 120), axis=1)
    return {"q5": histogram(events["MET"].pt[enough][found])}


def q6(events: Events) -> Histograms:
    jets = ak.to_packed(events["Jet"][ak.num(events["Jet"]) >= 3])
    triples = ak.combinations(momenta(jets, btag=jets.btag), 3)
    nearest = ak.argmin(abs(mass_of(*ak.unzip(triples)) - TOP_MASS), axis=1, keepdims=True)
    best = a, b, c = ak.unzip(ak.flatten(triples[nearest]))
    x, y = total(best, "x"), total(best, "y")
    btag = np.maximum(np.maximum(a.btag, b.btag), c.btag)
    return {"q6_pt": histogram(np.sqrt(x * x + y * y)), "q6_btag": histogram(btag, hi=1)}


def q7(events: Events) -> Histograms:
    columns = ["pt", "eta", "phi"]
    leptons = ak.concatenate([events[name][columns] for name in LEPTONS], axis=1)
    leptons = wide(ak.to_packed(leptons[leptons.pt > 10]))
    jets = wide(ak.to_packed(events["Jet"][columns][events["Jet"].pt > 30]))
    jet, lepton = ak.unzip(ak.cartesian([jets, leptons], nested=True))
    turn = abs(jet.phi - lepton.phi)
    distance = np.sqrt((jet.eta - lepton.eta) ** 2 + np.minimum(turn, 2 * np.pi - turn) ** 2)
    return {"q7": histogram(ak.sum(jets.pt[~ak.any(distance < 0.4, axis=2)], axis=1))}


def q8(events: Events) -> Histograms:
    enough = ak.num(events["Muon"]) + ak.num(events["Electron"]) >= 3
    kinds = [ak.with_field(events[name][enough], name == "Muon", "muon") for name in LEPTONS]
    leptons = ak.concatenate(kinds, axis=1)
    place = ak.local_index(leptons)
    vectors = momenta(leptons, charge=leptons.charge, muon=leptons.muon, place=place)
    pairs = ak.combinations(vectors, 2, fields=["a", "b"])
    pairs = pairs[(pairs.a.muon == pairs.b.muon) & (pairs.a.charge != pairs.b.charge)]

    found = ak.num(pairs) > 0
    pairs, leptons, place = pairs[found], leptons[found], place[found]
    nearest = ak.argmin(abs(mass_of(pairs.a, pairs.b) - Z_MASS), axis=1, keepdims=True)
    best = ak.firsts(pairs[nearest])
    others = leptons[(place != best.a.place) & (place != best.b.place)]
    leading = wide(ak.firsts(others[ak.argmax(others.pt, axis=1, keepdims=True)]))
    met = wide(events["MET"][enough][found])
    return {"q8": histogram(np.sqrt(2 * leading.pt * met.pt * (1 - np.cos(leading.phi - met.phi))))}


QUERIES: list[Callable[[Events], Histograms]] = [q1, q2, q3, q4, q5, q6, q7, q8]
