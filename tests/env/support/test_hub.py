"""Loading a model when the Hub, played by a loopback port, does or does not answer."""

import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import torch
from huggingface_hub import constants, hf_api
from support import tiny_dataset

from refgame_agents.pretrained.dual_encoder import DualEncoder
from refgame_agents.pretrained.hub import loading
from refgame_env import RefgameError
from refgame_env.data.encoders import encode_gallery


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

    return use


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


def test_a_hub_that_answers_at_all_is_used(use_hub):
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:  # 501 to everything
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        use_hub(server.server_port)
        try:
            with loading("made/up"):
                assert not constants.HF_HUB_OFFLINE
        finally:
            server.shutdown()
