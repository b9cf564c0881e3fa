"""Loading a model when the Hub, played by a loopback port, does or does not answer."""

import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import torch
from huggingface_hub import constants, hf_api
from support import tiny_dataset

from refgame_agents import Listener
from refgame_agents.loading.loader import load
from refgame_agents.pretrained.dual_encoder import DualEncoder
from refgame_agents.pretrained.hub import loading
from refgame_env import RefgameError
from refgame_env.data.encoders import encode_gallery
from refgame_env.support import hub


@pytest.fixture
def use_hub(monkeypatch, tmp_path):
    def use(port):
        url = f"http://127.0.0.1:{port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(hf_api.api, "endpoint", url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)

    yield use
    hub.revision.cache_clear()


def test_without_the_hub_nothing_waits(use_hub, tiny_clip, tmp_path, monkeypatch):
    cached, commit = tmp_path / "models--made--up", "0" * 40
    shutil.copytree(tiny_clip, cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(commit)
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)

    def meaning(name):
        return DualEncoder(name, torch.device("cpu"), False).texts(["a cow"]).tolist()

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        use_hub(closed.getsockname()[1])
        assert meaning("made/up") == meaning(str(tiny_clip))
        with pytest.raises(RefgameError, match=r"cannot load never/seen .*connect"):
            meaning("never/seen")
        with pytest.raises(RefgameError, match="cannot load the encoder timm/resnet18"):
            encode_gallery(tiny_dataset().gallery, "timm/resnet18", "cpu")
    assert not waits and not constants.HF_HUB_OFFLINE


def test_a_new_revision_has_new_cache_keys(use_hub, tiny_clip, tmp_path):
    cached = tmp_path / "models--made--up"
    (cached / "refs").mkdir(parents=True)

    def keys_at(commit):
        shutil.copytree(tiny_clip, cached / "snapshots" / commit, dirs_exist_ok=True)
        (cached / "refs/main").write_text(commit)
        hub.revision.cache_clear()  # as in a later run
        encoder = DualEncoder("made/up", torch.device("cpu"), False)
        return {encoder.key, load(Listener, "clip[model=made/up]").key}

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        use_hub(closed.getsockname()[1])
        first = keys_at("0" * 40)
        assert first.isdisjoint(keys_at("1" * 40)) and first == keys_at("0" * 40)


@pytest.mark.parametrize("name", ["made/up", "timm/hf-hub:made/up"])
def test_a_hub_that_answers_at_all_is_used(use_hub, name):
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:  # 501 to everything
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        use_hub(server.server_port)
        try:
            with loading(name):
                assert not constants.HF_HUB_OFFLINE
        finally:
            server.shutdown()
