"""Fixtures for every test. Plain functions and made-up data are in `support.py`."""

import os
from pathlib import Path

import pytest

from refgame_env import load_dataset
from refgame_env.data.download import SOURCE_VARIABLE

_USERS_SOURCE = os.environ.get(SOURCE_VARIABLE, "")


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """One cache for the whole run, so that each network is trained once."""
    folder = tmp_path_factory.mktemp("home")
    # Always some source, since without one a stray PhotoBook load would go to upstream.
    source = _USERS_SOURCE or str(tmp_path_factory.mktemp("no-photobook"))
    if "://" not in source:
        source = str(Path(source).expanduser().resolve())  # tests change directory
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REFGAME_HOME", str(folder))
        patch.setenv(SOURCE_VARIABLE, source)
        yield folder


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    """A cache of the test's own."""
    monkeypatch.setenv("REFGAME_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def zoo(home):
    """In float64, where rounding cannot flip a word."""
    from refgame_agents import Zoo

    return Zoo("shapes", preset="quick", settings={"precision": "float64"})


@pytest.fixture(scope="session")
def photobook(home):
    """The real dataset."""
    if not _USERS_SOURCE:
        pytest.skip(f"needs PhotoBook: set {SOURCE_VARIABLE} to a copy of upstream's dataset/")
    return load_dataset("photobook")
