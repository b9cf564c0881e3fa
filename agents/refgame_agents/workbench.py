"""A dataset as tensors, on one device and in one precision."""

import os
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from refgame_agents.models.layers import standardize
from refgame_env.data.dataset import Dataset
from refgame_env.support.errors import RefgameError


def trains_in_bfloat16(precision: str, device: torch.device) -> bool:
    """Only on a CPU that has it.

    Emulated, it is slower than float32. On CUDA, autocast would run the LSTMs in float16, whose
    gradients underflow.
    """
    is_wanted = precision in ("mixed", "bfloat16") and device.type == "cpu"
    cap = os.environ.get("ONEDNN_MAX_CPU_ISA", "DEFAULT").upper()  # below it, the LSTM would crash
    is_allowed = any(part in cap for part in ("DEFAULT", "ALL", "BF16", "FP16", "AMX", "AVX10"))
    return is_wanted and is_allowed and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class Workbench:
    """Turns pictures, texts and arrays into the tensors that networks read.

    Args:
        dataset: Gives the pictures' features and the vocabulary.
        device: Where the tensors are put.
        precision: The setting of that name. `dtype` is the precision of play.
        projection: Wider features are cut to this width. 0 keeps them whole.
    """

    def __init__(
        self, dataset: Dataset, device: torch.device, precision: str, projection: int
    ) -> None:
        if (device.type, precision) == ("mps", "float64"):
            raise RefgameError("the mps device has no float64; use the cpu")
        self.dataset, self.device, self._projection = dataset, device, projection
        self.dtype: torch.dtype = getattr(torch, "float32" if precision == "mixed" else precision)
        self.trains_in_bfloat16 = trains_in_bfloat16(precision, device)

    @cached_property
    def features(self) -> Tensor:
        """[N, D] every picture's features as the networks read them, in float32."""
        features = torch.tensor(self.dataset.gallery.features)
        # What all pictures share would drown what tells them apart, and saturate the LSTMs.
        features -= features[np.unique(self.dataset.split("train").images)].mean(dim=0)
        shape = features.shape[1], self._projection
        if 0 < shape[1] < shape[0]:
            # Random rather than fitted, so that it tells no listener about other domains.
            noise = torch.from_numpy(np.random.default_rng(0).normal(size=shape))
            features = features @ torch.linalg.qr(noise).Q.float()
        return standardize(features).to(self.device)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of words, candidates and features, which size every network."""
        return len(self.dataset.vocabulary), self.dataset.candidate_count, self.features.shape[1]

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.tensor(array, device=self.device)

    def tokens(self, texts: Iterable[str]) -> Tensor:
        """[B, T] texts in the dataset's vocabulary, padded."""
        return self.tensor(self.dataset.vocabulary.encode(texts))

    def pictures(self, images: NDArray[np.int64]) -> Tensor:
        """[B, K] gallery indices -> [B, K, D] features, in the precision of play."""
        return self.look_up(self.tensor(images)).to(self.dtype)

    def look_up(self, images: Tensor) -> Tensor:
        """The same for a batch of training examples, in float32."""
        return nn.functional.embedding(images, self.features)

    def autocast(self) -> torch.autocast:
        """The precision of training."""
        return torch.autocast("cpu", torch.bfloat16, enabled=self.trains_in_bfloat16)
