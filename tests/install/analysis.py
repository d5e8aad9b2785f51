"""Run where pip has installed both packages: a dimuon mass from a file, beside Awkward's own."""

import awkward as ak
import numpy as np

import arrayd
import arrayd.files

random = np.random.default_rng(1)
counts = random.poisson(2, 20_000)
ranges = {"pt": (5, 80), "eta": (-2.4, 2.4), "phi": (-np.pi, np.pi)}
fields = {name: random.uniform(*ends, counts.sum()) for name, ends in ranges.items()}
muons = ak.unflatten(ak.zip(fields), counts)
ak.to_parquet(ak.Array({"Muon": muons}), "events.parquet")


def mass(a, b):
    return np.sqrt(2 * a.pt * b.pt * (np.cosh(a.eta - b.eta) - np.cos(a.phi - b.phi)))


two = muons[counts == 2]
expected, _ = np.histogram(ak.to_numpy(mass(two[:, 0], two[:, 1])), 60, (0, 120))

with arrayd.serve(cache_dir="none") as gpu:
    arrayd.files.load(gpu, "events.parquet", "/events")
    muons = gpu.open("/events").Muon
    two = muons[muons.counts == 2]
    found, _ = np.histogram(mass(two[:, 0], two[:, 1]), 60, (0, 120))
    assert expected.sum() > 1000 and np.array_equal(np.asarray(found), expected)
    print(f"The analysis works on the {gpu.backend} back end.")
