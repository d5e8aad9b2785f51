"""The sessions that the manual shows."""

import doctest
import os

import pytest

from daemons import BIN, ROOT


@pytest.mark.parametrize(
    "page", ["README.md", "docs/python.md", "docs/graphs.md", "docs/sharing.md", "docs/install.md"]
)
def test_the_sessions_run_as_shown(connection, monkeypatch, page):
    monkeypatch.setenv("ARRAYD_CONNECT", connection.address)
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    monkeypatch.setenv("ARRAYD_BACKEND", connection.backend)
    monkeypatch.setenv("ARRAYD_CACHE_DIR", "none")
    text = (ROOT / page).read_text().replace("```", "")
    session = doctest.DocTestParser().get_doctest(text, {}, page, page, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session)
    assert outcome.attempted and not outcome.failed
