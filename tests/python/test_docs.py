"""The sessions that the manual shows."""

import doctest
import os
import re
import runpy
import warnings

import awkward as ak
import hist
import numpy as np
import pytest
import uproot

import arrayd
import collisions
from daemons import BACKEND, BIN, ROOT


@pytest.fixture(autouse=True)
def private_daemons(monkeypatch):
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    monkeypatch.setenv("ARRAYD_BACKEND", BACKEND)
    monkeypatch.setenv("ARRAYD_CACHE_DIR", "none")


@pytest.mark.parametrize(
    "page", [f"docs/{name}.md" for name in ("python", "arrays", "graphs", "sharing", "install")]
)
def test_the_sessions_run_as_shown(connection, monkeypatch, page):
    monkeypatch.setenv("ARRAYD_CONNECT", connection.address)
    text = (ROOT / page).read_text().replace("```", "")
    session = doctest.DocTestParser().get_doctest(text, {}, page, page, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session)
    assert outcome.attempted and not outcome.failed


def test_the_readme_goes_from_a_file_to_a_plot(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    columns = collisions.generated()
    fields = {name: columns[f"Muon.{name}"] for name in ["pt", "eta", "phi", "charge"]}
    muons = ak.unflatten(ak.zip(fields), np.diff(columns["Muon.offsets"]))
    with uproot.recreate("muons.root") as file:
        file.mktree("Events", {"Muon": muons.type.content}).extend({"Muon": muons})

    example = re.search("```python(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    (tmp_path / "example.py").write_text(example)
    with warnings.catch_warnings(action="error", category=arrayd.DownloadWarning):
        names = runpy.run_path("example.py")
    names["plt"].close()

    a, b = ak.unzip(ak.combinations(muons, 2))
    mass = np.sqrt(2 * a.pt * b.pt * (np.cosh(a.eta - b.eta) - np.cos(a.phi - b.phi)))
    expected = hist.Hist(*names["spectrum"].axes).fill(ak.flatten(mass[a.charge != b.charge]))
    assert expected.sum() > 1000
    assert abs(names["spectrum"].values() - expected.values()).sum() <= 2  # rounding, at an edge
    assert (tmp_path / "muons.png").stat().st_size
