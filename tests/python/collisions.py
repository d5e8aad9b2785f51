"""Events for the ADL queries, and the histograms that Awkward makes of them."""

import runpy
import tempfile
from pathlib import Path

import numpy as np

from daemons import ROOT

REAL = ROOT.parent / "shared/data/cms2012-singlemu"


def columns():
    """Real collisions if they lie beside the checkout, and otherwise generated ones."""
    return {file.stem: np.load(file) for file in REAL.glob("*.npy")} or generated()


def generated(events=4000):
    random = np.random.default_rng(1)
    made = {"MET.pt": random.exponential(30, events), "MET.phi": random.uniform(-3, 3, events)}
    for kind, mean in (("Jet", 2.5), ("Muon", 1.5), ("Electron", 0.8)):
        offsets = made[f"{kind}.offsets"] = np.cumsum([0, *random.poisson(mean, events)])
        size = offsets[-1]
        made[f"{kind}.pt"] = random.exponential(40, size)
        made[f"{kind}.eta"] = random.normal(0, 1.2, size)
        made[f"{kind}.phi"] = random.uniform(-np.pi, np.pi, size)
        made[f"{kind}.mass"] = random.normal(5, 3, size)
        if kind == "Jet":
            made["Jet.btag"] = random.uniform(-0.2, 1.1, size)
        else:
            made[f"{kind}.charge"] = random.choice(np.int32([-1, 1]), size)
    return {name: x.astype("float32") if x.dtype.kind == "f" else x for name, x in made.items()}


def save(columns, folder):
    for name, column in columns.items():
        np.save(Path(folder, f"{name}.npy"), column)


def expected(columns):
    """Each histogram as [underflow, bins..., overflow, NaN]."""
    reference = runpy.run_path(ROOT / "tests/bench/adl/queries.py")
    with tempfile.TemporaryDirectory() as folder:
        save(columns, folder)
        events = reference["load"](Path(folder), 1)
    return {name: h for query in reference["QUERIES"] for name, h in query(events).items()}
