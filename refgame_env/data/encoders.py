"""Image features from a pretrained encoder, chosen by name. Imports torch on use."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from refgame_env.data.gallery import Gallery
from refgame_env.support import hub
from refgame_env.support.cache import Arrays, cache_home, cached
from refgame_env.support.errors import RefgameError
from refgame_env.support.fingerprints import code_digest, digest
from refgame_env.support.progress import progress

_BATCH = 8


class EncodedGallery(Gallery):
    """Pictures whose features an encoder computes on first use, and the cache keeps.

    Args:
        ids: A name for each picture.
        contents: A string that changes whenever the pictures would.
        encoder: `timm/NAME` or `torchvision/NAME`.
        device: Where the encoder runs.
    """

    def __init__(self, ids: Sequence[str], contents: str, encoder: str, device: str) -> None:
        super().__init__(ids, digest(contents, encoder, code_digest(__name__)))
        self.encoder: str = encoder
        self._device = device

    @cached_property
    def encoder_revision(self) -> str | None:
        """A cache that was copied to a machine without the model remembers its revision."""
        last = self._revision_file
        return _revision(self.encoder) or (last.read_text() if last.is_file() else None)

    @property
    def _revision_file(self) -> Path:
        return cache_home() / "revisions" / self.fingerprint[:32]

    def _compute_features(self) -> NDArray[np.float32]:
        def encode() -> Arrays:
            self.picture(0)  # missing pictures should fail before the encoder is downloaded
            features = encode_gallery(self, self.encoder, self._device)
            if self.encoder_revision:
                self._revision_file.parent.mkdir(exist_ok=True)
                self._revision_file.write_text(self.encoder_revision)
            return {"features": features}

        key = digest(self.fingerprint, self.encoder_revision)
        return cached("features", key, encode)["features"]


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


def _revision(encoder: str) -> str | None:
    """What tells apart the weights that have gone by one name. torchvision's never change."""
    library, name = parse_encoder(encoder)
    if library != "timm":
        return None
    place = _timm_place(name)
    if name.startswith("local-dir:"):
        files = sorted(path for path in Path(place).glob("*") if path.is_file())
        return digest([(path.name, path.stat().st_mtime_ns) for path in files])
    return None if "@" in place else hub.revision(place)


def _timm_place(name: str) -> str:
    """The repository or folder that timm takes a model from."""
    if ":" in name:
        return name.partition(":")[2]
    if "." not in name:  # timm chooses the weights
        import timm

        config = timm.get_pretrained_cfg(name)
        if config and config.hf_hub_id:
            return config.hf_hub_id
    return f"timm/{name}"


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

    with hub.offline_unless_reachable(_timm_place(name)):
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
