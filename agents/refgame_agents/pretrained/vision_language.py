"""A frozen image-text-to-text model, sampled with a round's own randomness."""

import copy
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, wraps
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from refgame_agents.models.decoding import sample_nucleus
from refgame_agents.pretrained.hub import ModelName, loading
from refgame_env.support.errors import RefgameError
from refgame_env.support.extras import require_extra
from refgame_env.support.fingerprints import code_digest, digest


class VlmName(ModelName):
    """The name or folder of an image-text-to-text model, checked without loading its weights."""

    def __init__(self, name: str) -> None:
        require_extra("vlm", "vlm", "transformers", "jinja2")
        if not _reads_pictures(str(self), model_key(self)):
            raise RefgameError(f"{name} is not an image-text-to-text model")


@cache  # or the Hub would be asked for each seed and audience
def _reads_pictures(name: str, key: str) -> bool:
    from transformers import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING, AutoConfig

    with loading(name):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    return type(config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING


class Sampling(NamedTuple):
    top_p: float
    temperature: float
    max_tokens: int
    split_pictures: bool


def model_key(name: str) -> str:
    return digest(code_digest(__name__), repr(ModelName(name)))


@lru_cache(maxsize=1)  # a speaker is built for each seed and audience
def load_model(name: str, key: str, device: torch.device, bfloat16: bool) -> "VisionLanguageModel":
    """`key` is only there to tell a folder's models apart."""
    return VisionLanguageModel(VlmName(name), device, bfloat16)


class VisionLanguageModel:
    def __init__(self, name: VlmName, device: torch.device, bfloat16: bool) -> None:
        from transformers import AutoModelForImageTextToText, AutoProcessor

        dtype = torch.bfloat16 if bfloat16 else torch.float32
        with loading(name):
            self.processor = AutoProcessor.from_pretrained(str(name), trust_remote_code=False)
            model: Any = AutoModelForImageTextToText.from_pretrained(
                str(name), dtype=dtype, trust_remote_code=False
            )
        self.model = model.to(device).eval().requires_grad_(False)
        added = self.processor.tokenizer.added_tokens_decoder.values()
        self._control_tokens = [token.content for token in added if token.special]
        if look := getattr(model.base_model, "get_image_features", None):
            model.base_model.get_image_features = _remembering_the_last(look)

    def generate(
        self, message: Sequence[str | Image.Image], sampling: Sampling, keys: NDArray[np.int64]
    ) -> list[str]:
        """One answer to the message for each key. The pictures are encoded once for them all."""
        inputs = self._inputs(message, sampling.split_pictures)
        device, sampler = self.model.device, _KeyedSampler(sampling, keys)
        # `generate` draws from torch's generator, though the sampler leaves it no choice.
        with torch.random.fork_rng(
            [] if device.type == "cpu" else [device], True, device_type=device.type
        ):
            tokens = self.model.generate(
                **inputs.to(device, self.model.dtype),
                logits_processor=[sampler],
                do_sample=True,
                num_beams=1,
                num_return_sequences=len(keys),
                max_new_tokens=sampling.max_tokens,
            )
        return self.processor.batch_decode(tokens[:, sampler.start :], skip_special_tokens=True)

    def _inputs(self, message: Sequence[str | Image.Image], split_pictures: bool) -> Any:
        options = {} if split_pictures else {"do_image_splitting": False}
        if self.processor.chat_template is None:  # a captioner, which continues a plain text
            text = "".join(part for part in message if isinstance(part, str))
            pictures = [part for part in message if not isinstance(part, str)]
            return self.processor(images=pictures, text=[text], return_tensors="pt", **options)
        content = [
            {"type": "text", "text": self._plain(part)}
            if isinstance(part, str)
            else {"type": "image", "image": part}
            for part in message
        ]
        return self.processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=options,
        )

    def _plain(self, text: str) -> str:
        """A mention that spells a control token, such as <image>, must stay text."""
        for token in self._control_tokens:
            text = text.replace(token, f"{token[0]} {token[1:]}")
        return text


class _KeyedSampler:
    """A logits processor that draws each row's token itself, and rules out all others."""

    def __init__(self, sampling: Sampling, keys: NDArray[np.int64]) -> None:
        self.sampling, self.keys = sampling, keys
        self.start: int | None = None
        """Where the answer begins, which differs between architectures."""

    def __call__(self, tokens: Tensor, logits: Tensor) -> Tensor:
        if self.start is None:
            self.start = tokens.shape[1]
        if logits.isnan().any():
            raise FloatingPointError("the model's logits are NaN")
        position, scaled = tokens.shape[1] - self.start, logits / self.sampling.temperature
        drawn = sample_nucleus(scaled, self.sampling.top_p, self.keys, position)
        return torch.full_like(logits, -torch.inf).scatter_(1, drawn[:, None], 0)


def _remembering_the_last(look: Callable[..., Any]) -> Callable[..., Any]:
    """Successive rounds that show the same pictures share the vision encoder's work."""
    last: list[Any] = []

    @wraps(look)
    def remembering(*args: Any, **kwargs: Any) -> Any:
        asked = [*args, *kwargs.values()]
        if not (last and len(asked) == len(last[0]) and all(map(_same, asked, last[0]))):
            last[:] = asked, look(*args, **kwargs)
        return copy.deepcopy(last[1])  # `generate` changes it in place

    return remembering


def _same(one: object, other: object) -> bool:
    if isinstance(one, Tensor) and isinstance(other, Tensor):
        return torch.equal(one, other)
    return one is other
