"""The ADL example, run as its users run it."""

import json
import os
import subprocess
import sys

import pytest

import adl
import collisions


def run_example(daemon, *arguments):
    environment = os.environ | {"ARRAYD_CONNECT": daemon.address}
    command = [sys.executable, adl.__file__, *arguments]
    return json.loads(subprocess.check_output(command, env=environment))


def test_real_collisions_give_the_published_histograms(daemon):
    if not collisions.REAL.exists():
        pytest.skip(f"there is no {collisions.REAL}")
    expected = json.loads((collisions.REAL / "expected.json").read_text())
    assert run_example(daemon, collisions.REAL) == expected


def test_generated_collisions_give_awkwards_histograms(daemon, tmp_path):
    columns = collisions.generated()
    collisions.save(columns, tmp_path)
    found = run_example(daemon, tmp_path, "--copies", "3", "--plot", tmp_path / "adl.png")
    assert found.pop("events") == 3 * len(columns["MET.pt"])
    assert {
        n: [h["underflow"], *h["counts"], h["overflow"], h["nan"]] for n, h in found.items()
    } == {
        name: [3 * count for count in counts]
        for name, counts in collisions.expected(columns).items()
    }
    assert all(h["entries"] > 100 for h in found.values())
    assert (tmp_path / "adl.png").read_bytes().startswith(b"\x89PNG")
