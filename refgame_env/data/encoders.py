"""Image features from a pretrained encoder, chosen by name. Imports torch on use."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from refgame_env.data.gallery import Gallery
from refgame_env.support.errors import RefgameError
from refgame_env.support.hub import offline_unless_reachable
from refgame_env.support.progress import progress

_BATCH = 8


def encode_gallery(gallery: Gallery, encoder: str, device_name: str) -> NDArray[np.float32]:
    """[N, D] the pooled features under the classifier of `timm/NAME` or `torchvision/NAME`."""
    import torch

    from refgame_env.support.devices import resolve_device

    device = resolve_device(device_name)
    with torch.random.fork_rng(devices=[]):  # building a model draws its initial weights
        model, prepare = _load(encoder)
    model = model.eval().to(device, memory_format=torch.channels_last)
    features = []
    with progress(f"encoding pictures with {encoder}", len(gallery)) as advance, torch.no_grad():
        for start in range(0, len(gallery), _BATCH):
            images = range(len(gallery))[start : start + _BATCH]
            pixels = torch.stack([prepare(Image.fromarray(gallery.picture(i))) for i in images])
            features.append(model(pixels.to(device, memory_format=torch.channels_last)).cpu())
            advance(len(images))
    return torch.cat(features).numpy()


def parse_encoder(encoder: str) -> tuple[str, str]:
    library, _, name = encoder.partition("/")
    if library not in ("timm", "torchvision") or not name:
        raise RefgameError(
            f"unknown encoder {encoder!r}; name one as timm/NAME or torchvision/NAME"
        )
    return library, name


def _load(encoder: str) -> tuple[Any, Callable[[Image.Image], Any]]:
    library, name = parse_encoder(encoder)
    try:
        return _load_timm(name) if library == "timm" else _load_torchvision(name)
    except Exception as error:  # each library and hub client has exceptions of its own
        cause = str(error).partition("\n")[0]
        raise RefgameError(
            f"cannot load the encoder {encoder} ({cause}); check its name and the network, "
            "or use --dataset shapes, which needs no download"
        ) from error


def _load_timm(name: str) -> tuple[Any, Callable[[Image.Image], Any]]:
    import timm

    with offline_unless_reachable(f"timm/{name}"):
        model = timm.create_model(name, pretrained=True, num_classes=0)
    return model, timm.data.create_transform(**timm.data.resolve_model_data_config(model))


def _load_torchvision(name: str) -> tuple[Any, Callable[[Image.Image], Any]]:
    from torch import nn
    from torchvision import models

    weights = models.get_model_weights(name)["IMAGENET1K_V1"]  # the weights of the paper's day
    model = models.get_model(name, weights=weights)
    classifier = [path for path, layer in model.named_modules() if isinstance(layer, nn.Linear)][-1]
    model.set_submodule(classifier, nn.Identity())
    return model, weights.transforms()
