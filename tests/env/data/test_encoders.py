"""Encoders by name, without a download."""

import numpy as np
import pytest
import torch
from folders import features, make, rows
from PIL import Image
from support import tiny_dataset
from torchvision import models

from refgame_env import RefgameError, load_dataset
from refgame_env.data import encoders
from refgame_env.data.encoders import encode_gallery
from refgame_env.support import hub


def test_a_torchvision_encoder_gives_the_features_under_its_classifier(tmp_path, monkeypatch):
    weights, model = models.ResNet18_Weights.IMAGENET1K_V1, models.resnet18().eval()
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", None)  # a miss must not go online
    (tmp_path / "hub/checkpoints").mkdir(parents=True)
    torch.save(model.state_dict(), tmp_path / "hub/checkpoints" / weights.url.rpartition("/")[2])

    gallery, random_state = tiny_dataset().gallery, torch.get_rng_state()
    features = encode_gallery(gallery, "torchvision/resnet18", "cpu")
    assert (features.shape, features.dtype) == ((8, 512), np.float32)
    assert torch.equal(torch.get_rng_state(), random_state)
    with torch.no_grad():
        logits = model(weights.transforms()(Image.fromarray(gallery.picture(5)))[None])[0]
        torch.testing.assert_close(model.fc(torch.tensor(features[5])), logits, atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["resnet50", "timm/", "keras/x", "timm/nope", "torchvision/nope"])
def test_an_unknown_encoder_is_named_in_one_line(name, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(RefgameError, match=name) as caught:
        encode_gallery(tiny_dataset().gallery, name, "cpu")
    assert "\n" not in str(caught.value)


def test_features_follow_the_encoders_revision_and_outlive_the_hub(
    tmp_path, monkeypatch, empty_home
):
    folder = make(tmp_path / "own", rows(columns=["domain", "distractors"]), draw=True)
    (folder / "features.npz").unlink()

    def load(revision, scale):
        monkeypatch.setattr(hub, "revision", {"some/one": revision}.get)
        monkeypatch.setattr(encoders, "encode_gallery", lambda *_: scale * features(48))
        dataset = load_dataset(folder, "timm/hf-hub:some/one")
        assert dataset.gallery.encoder == "timm/hf-hub:some/one"
        return (dataset.gallery.features / features(48)).mean(), dataset.fingerprints

    first, second, offline = load("aaa", 1), load("bbb", 2), load(None, 4)
    assert (first[0], second[0]) == (1, 2)
    assert first[1] != second[1]
    assert offline == second


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("resnet50.a1_in1k", "timm/resnet50.a1_in1k"),
        ("resnet50", "timm/resnet50.a1_in1k"),
        ("hf-hub:some/one", "some/one"),
    ],
)
def test_the_hub_is_asked_about_the_repository_that_timm_uses(name, place, monkeypatch):
    asked = []
    monkeypatch.setattr(hub, "offline_unless_reachable", asked.append)
    with pytest.raises(RefgameError):  # the stand-in is no context manager, so nothing is loaded
        encode_gallery(tiny_dataset().gallery, f"timm/{name}", "cpu")
    assert asked == [place]
