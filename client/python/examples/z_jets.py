"""Finds Z bosons in pairs of muons, and shows that they recoil against jets.

    z_jets.py FILE.root [PLOT.png]

FILE is CMS NanoAOD. docs/tutorial.md walks through this.
"""

import sys
from typing import Any

import awkward as ak
import matplotlib.figure
import numpy as np
import uproot
import vector

import arrayd
from arrayd.hist import Hist

vector.register_awkward()

P4 = ["pt", "eta", "phi", "mass"]
Z_MASS = 91.2


def read(path: str) -> Any:
    with uproot.open({path: "Events"}) as tree:
        collections = {
            name: ak.zip({f: tree[f"{name}_{f}"].array() for f in fields}, with_name="Momentum4D")
            for name, fields in {"Muon": [*P4, "charge"], "Jet": P4}.items()
        }
    return ak.zip(collections, depth_limit=1)


def analyse(events: Any) -> tuple[Hist, Hist]:
    muons = events.Muon[abs(events.Muon.eta) < 2.4]
    a, b = ak.unzip(ak.combinations(muons, 2))
    pairs, opposite = a + b, a.charge != b.charge

    spectrum = Hist.new.StrCat(["opposite", "same"], name="charges").Log(80, 1, 200).Double()
    spectrum.fill("opposite", ak.flatten(pairs.mass[opposite]))
    spectrum.fill("same", ak.flatten(pairs.mass[~opposite]))

    candidates = pairs[opposite & (abs(pairs.mass - Z_MASS) < 15)]
    z = ak.firsts(candidates[ak.argsort(abs(candidates.mass - Z_MASS))])
    found = ~ak.is_none(z)

    jets = events.Jet[events.Jet.pt > 30]
    jet, muon = ak.unzip(ak.cartesian([jets, muons[muons.pt > 20]], nested=True))
    jets = jets[ak.all(jet.deltaR(muon) > 0.4, axis=2)]

    recoil = Hist.new.Int(0, 3, name="jets", flow=False).Reg(15, 0, 150, name="pt").Double()
    recoil.fill(jets=np.minimum(ak.num(jets), 2)[found], pt=z.pt[found])
    return spectrum, recoil


def plot(spectrum: Hist, recoil: Hist, path: str) -> None:
    figure = matplotlib.figure.Figure(figsize=(10, 3.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    spectrum.plot1d(ax=left, overlay="charges", yerr=False, flow="none")
    left.set(xscale="log", yscale="log", xlabel="mass of two muons (GeV)", ylabel="pairs")
    labels = ["0", "1", "2 or more"]
    recoil.plot1d(ax=right, overlay="jets", label=labels, yerr=False, flow="none")
    right.set(yscale="log", xlabel="transverse momentum of the Z (GeV)", ylabel="events")
    figure.savefig(path, dpi=100)


def main(path: str, picture: str = "z_jets.png") -> None:
    with arrayd.connect() as gpu:
        spectrum, recoil = analyse(gpu.awkward(read(path)))
        print(f"{recoil.sum(flow=True):.0f} Z bosons")
        plot(spectrum, recoil, picture)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
