"""Fixtures for every test. Plain functions and made-up data are in `support.py`."""

import os
import sys
from pathlib import Path

import pytest

from refgame_env import load_dataset

_SOURCES = {
    name: os.environ.get(f"REFGAME_{name.upper()}_SOURCE", "")
    for name in ("photobook", "colors", "icca", "tangrams")
}


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """One cache for the whole run, so that each network is trained once."""
    folder = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REFGAME_HOME", str(folder))
        for name, given in _SOURCES.items():
            # Always some source, since without one a stray load would go to upstream.
            source = given or str(tmp_path_factory.mktemp(f"no-{name}"))
            if "://" not in source:
                source = str(Path(source).expanduser().resolve())  # tests change directory
            patch.setenv(f"REFGAME_{name.upper()}_SOURCE", source)
        yield folder


@pytest.fixture(scope="session")
def first_import_path():
    return tuple(sys.path)


@pytest.fixture(autouse=True)
def own_import_path(first_import_path, monkeypatch):
    """Loading a plug-in adds its folder, where a later test would find the wrong `mine.py`."""
    monkeypatch.setattr(sys, "path", list(first_import_path))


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
    if not _SOURCES["photobook"]:
        pytest.skip(
            "needs PhotoBook: set REFGAME_PHOTOBOOK_SOURCE to a copy of upstream's dataset/"
        )
    return load_dataset("photobook")


@pytest.fixture(scope="session")
def tiny_clip(tmp_path_factory):
    """A real CLIP with random weights, which needs no download."""
    import torch
    import transformers as hf

    folder = tmp_path_factory.mktemp("clip")
    letters = [chr(code) + end for code in range(33, 127) for end in ("", "</w>")]
    vocabulary = {t: i for i, t in enumerate([*letters, "<|startoftext|>", "<|endoftext|>"])}
    size = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    ends = {"bos_token_id": len(letters), "eos_token_id": len(letters) + 1}
    config = hf.CLIPConfig(
        text_config=size | ends | {"vocab_size": len(vocabulary)},
        vision_config=size | {"image_size": 32, "patch_size": 16},
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        hf.CLIPModel(config).save_pretrained(folder)
    pictures = hf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    hf.CLIPProcessor(pictures, hf.CLIPTokenizer(vocab=vocabulary, merges=[])).save_pretrained(
        folder
    )
    return folder
