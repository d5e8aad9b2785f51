"""What a release has offered stays."""

import arrayd
from daemons import ROOT
from surface import surface


def test_no_released_name_is_gone():
    released = set((ROOT / "tests/fixtures/released.txt").read_text().splitlines())
    assert released and not sorted(released - surface())


def test_the_package_has_the_daemons_version(connection):
    assert connection.call("hello")["version"] == arrayd.__version__
