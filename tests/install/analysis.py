"""Run where pip has installed both packages: a dimuon mass from a file, beside Awkward's own."""

import warnings

import awkward as ak
import hist
import numpy as np

import arrayd
from arrayd.hist import Hist

random = np.random.default_rng(1)
counts = random.poisson(2, 20_000)
ranges = {"pt": (5, 80), "eta": (-2.4, 2.4), "phi": (-np.pi, np.pi)}
fields = {name: random.uniform(*ends, counts.sum()) for name, ends in ranges.items()}
muons = ak.unflatten(ak.zip(fields), counts)
ak.to_parquet(ak.Array({"Muon": muons}), "events.parquet")


def spectrum(events, kind):
    a, b = ak.unzip(ak.combinations(events.Muon[events.Muon.pt > 10], 2))
    mass = np.sqrt(2 * a.pt * b.pt * (np.cosh(a.eta - b.eta) - np.cos(a.phi - b.phi)))
    return kind.new.Reg(60, 0, 120).Double().fill(ak.flatten(mass)).values()


warnings.simplefilter("error", arrayd.DownloadWarning)
expected = spectrum(ak.from_parquet("events.parquet"), hist.Hist)
with arrayd.serve(cache_dir="none") as gpu:
    found = spectrum(gpu.read("events.parquet"), Hist)
    assert expected.sum() > 1000 and np.array_equal(found, expected)
    print(f"The analysis works on the {gpu.backend} back end.")
