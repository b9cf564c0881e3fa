"""What all of one seed's networks are made from: data, settings, a device and the cache."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from refgame_agents.memory import keep_fewer_kernels, reuse_freed_memory
from refgame_agents.models.layers import standardize
from refgame_env.data.dataset import Dataset
from refgame_env.game.randomness import derive_seed
from refgame_env.support.cache import Arrays
from refgame_env.support.devices import resolve_device
from refgame_env.support.errors import RefgameError
from refgame_env.support.fingerprints import code_digest, digest

if TYPE_CHECKING:
    from refgame_agents.settings import Settings

Net = TypeVar("Net", bound=nn.Module)
Store = Callable[[Callable[[], Arrays]], Arrays]

_PLAYING_TYPES = {
    "mixed": torch.float32,
    "bfloat16": torch.bfloat16,
    "float32": torch.float32,
    "float64": torch.float64,
}


class Workbench:
    def __init__(self, dataset: Dataset, settings: "Settings", seed: int, device: str) -> None:
        reuse_freed_memory()
        keep_fewer_kernels()
        self.dataset = dataset
        self.settings = settings
        self.seed = seed
        self.device = resolve_device(device)
        self.dtype = _PLAYING_TYPES[settings.precision]
        if (self.device.type, self.dtype) == ("mps", torch.float64):
            raise RefgameError("the mps device has no float64; use the cpu")

    @cached_property
    def features(self) -> Tensor:
        """[N, D] every picture's features as the networks read them, in float32."""
        features = torch.tensor(self.dataset.gallery.features)
        # What all pictures share would drown what tells them apart, and saturate the LSTMs.
        features -= features[np.unique(self.dataset.split("train").images)].mean(dim=0)
        shape = features.shape[1], self.settings.projection
        if 0 < shape[1] < shape[0]:
            # Random rather than fitted, so that it tells no listener about other domains.
            noise = torch.from_numpy(np.random.default_rng(0).normal(size=shape))
            features = features @ torch.linalg.qr(noise).Q.float()
        return standardize(features).to(self.device)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of words, candidates and features, which size every network."""
        return len(self.dataset.vocabulary), self.dataset.candidate_count, self.features.shape[1]

    @property
    def trains_in_bfloat16(self) -> bool:
        """Only where the hardware has it: emulated, it is slower than float32."""
        if self.settings.precision not in ("mixed", "bfloat16"):
            return False
        if self.device.type == "cuda":
            return torch.cuda.is_bf16_supported(including_emulation=False)
        return self.device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.tensor(array, device=self.device)

    def tokens(self, texts: Any) -> Tensor:
        """[B, T] texts in the dataset's vocabulary, padded."""
        return self.tensor(self.dataset.vocabulary.encode(texts))

    def pictures(self, images: NDArray[np.int64]) -> Tensor:
        """[B, K] gallery indices -> [B, K, D] features, in the precision of play."""
        return self.look_up(self.tensor(images))

    def look_up(self, images: Tensor) -> Tensor:
        return nn.functional.embedding(images, self._playing_features)

    @cached_property
    def _playing_features(self) -> Tensor:
        return self.features.to(self.dtype)

    def key(self, module: str, *inputs: object) -> str:
        """The cache key of a stage: its module's code, its inputs, the data and the seed."""
        return digest(
            code_digest(module),
            msgspec.to_builtins(inputs),
            dict(self.dataset.fingerprints),
            self.seed,
            self.settings.projection,
            self.settings.precision in ("mixed", "bfloat16"),
        )

    @torch.inference_mode(False)  # a plug-in may first ask for a network from within that mode
    def trained(
        self, label: str, store: Store, make: Callable[[], Net], train: Callable[[Net], None]
    ) -> Net:
        """A frozen network, trained unless `store` has it. `label` seeds its training."""

        def build() -> Arrays:
            with self.seeded(label):
                net = make().to(self.device)
                train(net)
            return {name: value.cpu().numpy() for name, value in net.state_dict().items()}

        weights = store(build)
        with self.seeded(label):
            net = make()
        net.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
        return net.to(self.device, self.dtype).eval().requires_grad_(False)

    @contextmanager
    def seeded(self, label: str) -> Iterator[None]:
        """Lend torch's generators to initialisation and dropout, and hand them back unchanged."""
        devices = [] if self.device.type == "cpu" else [self.device]
        with torch.random.fork_rng(devices, device_type=self.device.type), torch.enable_grad():
            seed_all = torch.manual_seed if devices else torch.default_generator.manual_seed
            seed_all(derive_seed(self.seed, label))
            yield
