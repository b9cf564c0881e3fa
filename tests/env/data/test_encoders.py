"""Encoders by name, without a download."""

import numpy as np
import pytest
import torch
from PIL import Image
from support import tiny_dataset
from torchvision import models

from refgame_env import RefgameError
from refgame_env.data.encoders import encode_gallery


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
