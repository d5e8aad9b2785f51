"""The tutorial's analysis gives on the daemon what it gives in Awkward and hist."""

import re
import runpy

import awkward as ak
import hist
import numpy as np
import pytest
import uproot

import arrayd
import collisions
from daemons import ROOT

pytestmark = pytest.mark.filterwarnings("error::arrayd.DownloadWarning")

EXAMPLE = ROOT / "client/python/examples/z_jets.py"


@pytest.fixture
def file(tmp_path):
    """In float64, so that no rounding moves a pair to another bin."""
    columns, branches = collisions.generated(1000), {}
    for name, column in columns.items():
        kind, field = name.split(".")
        if kind in ("Muon", "Jet") and field != "offsets":
            counts = np.diff(columns[f"{kind}.offsets"])
            branches[f"{kind}_{field}"] = ak.unflatten(column.astype(float), counts)
    with uproot.recreate(tmp_path / "events.root") as made:
        made.mktree("Events", {name: x.type.content for name, x in branches.items()})
        made["Events"].extend(branches)
    return str(tmp_path / "events.root")


def test_its_histograms_are_those_of_awkward(connection, file, tmp_path, monkeypatch, capsys):
    example = runpy.run_path(EXAMPLE)
    analyse, events = example["analyse"], example["read"](file)
    results = [run(connection.awkward(events)) for run in (analyse, arrayd.program(analyse))]
    monkeypatch.setenv("ARRAYD_CONNECT", connection.address)
    example["main"](file, str(tmp_path / "plot.png"))
    monkeypatch.setitem(analyse.__globals__, "Hist", hist.Hist)
    spectrum, recoil = analyse(events)
    assert results == [(spectrum, recoil)] * 2 and recoil.sum() > 10
    assert capsys.readouterr().out == f"{recoil.sum(flow=True):.0f} Z bosons\n"
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_page_quotes_the_program():
    page = (ROOT / "docs/tutorial.md").read_text()
    steps = page[page.index("## 2.") : page.index("## 6.")]
    quoted = "".join(re.findall(r"```python\n(.*?)```", steps, re.DOTALL))
    assert quoted and re.sub(r"\s", "", quoted) in re.sub(r"\s", "", EXAMPLE.read_text())
