"""A chat model that runs in this process, sampled with each round's own randomness."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable
from functools import cache, lru_cache, update_wrapper
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from refgame_agents.chat.model import ChatModel, Request, Sampling
from refgame_agents.chat.prompts import Conversation
from refgame_agents.models.decoding import sample_nucleus, word_noise
from refgame_agents.pretrained.hub import ModelName, loading
from refgame_env import Reply
from refgame_env.data.gallery import Gallery
from refgame_env.support.errors import RefgameError
from refgame_env.support.extras import require_extra
from refgame_env.support.fingerprints import code_digest

_REMEMBERED_BYTES = 2**28


def check_model(name: str) -> None:
    """Refuse all but an image-text-to-text model, without loading its weights."""
    require_extra("vlm", "vlm", "transformers", "jinja2")
    if not _reads_pictures(name, repr(ModelName(name))):
        raise RefgameError(f"{name} is not an image-text-to-text model")


@cache  # or the Hub would be asked for each seed and audience
def _reads_pictures(name: str, version: str) -> bool:
    from transformers import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING, AutoConfig

    with loading(name):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    return type(config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING


class LocalModel(ChatModel):
    """Answers one conversation at a time, so that rounds share no padding or rounding.

    The weights are loaded for the first reply that the cache lacks.
    """

    def __init__(
        self,
        name: str,
        gallery: Gallery,
        sampling: Sampling,
        split_pictures: bool,
        device: torch.device,
        bfloat16: bool,
    ) -> None:
        version = repr(ModelName(name))
        self._weights = name, version, device, torch.bfloat16 if bfloat16 else torch.float32
        self._processing = {} if split_pictures else {"do_image_splitting": False}
        identity = code_digest(__name__), version, split_pictures, bfloat16
        super().__init__(name, gallery, sampling, identity, concurrency=1)

    def complete(self, request: Request) -> list[Reply]:
        processor, network = _load(*self._weights)
        try:
            return self._generate(processor, network, request)
        except Exception as error:  # each architecture and device has exceptions of its own
            cause = str(error).strip().partition("\n")[0]
            raise RefgameError(
                f"{self.name} failed with {type(error).__name__}: {cause:.200}; "
                "finished replies are kept, and a rerun resumes"
            ) from error

    def _generate(self, processor: Any, network: Any, request: Request) -> list[Reply]:
        inputs = self._inputs(processor, request.conversation)
        length, limit = inputs["input_ids"].shape[1], self.sampling.max_tokens
        context = getattr(network.config.get_text_config(), "max_position_embeddings", None)
        if context and length > context:  # past it, a model writes nonsense and raises no error
            raise ValueError(f"it reads {context:,} tokens, not {length:,}; lower history=")
        device, sampler = network.device, _KeyedSampler(self.sampling, np.array(request.seeds))
        # `generate` draws from torch's generator, though the sampler leaves it no choice.
        with torch.random.fork_rng(
            [] if device.type == "cpu" else [device], True, device_type=device.type
        ):
            tokens = network.generate(
                **inputs.to(device, network.dtype),
                logits_processor=[sampler],
                do_sample=True,
                num_beams=1,
                num_return_sequences=len(request.seeds),
                max_new_tokens=limit,
            )
        answers = tokens[:, sampler.start :].cpu().numpy()
        ends = np.isin(answers, network.generation_config.eos_token_id)
        texts, replies = processor.batch_decode(answers, skip_special_tokens=True), []
        for text, is_end in zip(texts, ends, strict=True):
            count = int(is_end.argmax()) + 1 if is_end.any() else len(is_end)
            is_cut = count == limit and not is_end.any()
            replies.append(Reply(text, length, count, "length" if is_cut else "stop"))
        return replies

    def _inputs(self, processor: Any, conversation: Conversation) -> Any:
        def picture(image: int) -> Image.Image:
            return Image.fromarray(self.gallery.picture(image))

        if processor.chat_template is None:  # a captioner, which continues a plain text
            parts = [part for turn in conversation for part in turn.parts]
            return processor(
                images=[picture(part) for part in parts if not isinstance(part, str)],
                text=["".join(part for part in parts if isinstance(part, str))],
                return_tensors="pt",
                **self._processing,
            )
        messages = [
            {
                "role": role,
                "content": [
                    {"type": "text", "text": _plain(part, processor.tokenizer)}
                    if isinstance(part, str)
                    else {"type": "image", "image": picture(part)}
                    for part in parts or [""]
                ],
            }
            for role, parts in conversation
        ]
        return processor.apply_chat_template(
            messages,
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=dict(self._processing),
        )


@lru_cache(maxsize=1)  # an agent is built for each seed and audience
def _load(name: str, version: str, device: torch.device, dtype: torch.dtype) -> tuple[Any, Any]:
    """A processor and a frozen network. `version` tells a folder's models apart."""
    from transformers import AutoModelForImageTextToText, AutoProcessor

    with loading(name):
        processor = AutoProcessor.from_pretrained(name, trust_remote_code=False)
        network: Any = AutoModelForImageTextToText.from_pretrained(
            name, dtype=dtype, trust_remote_code=False
        )
    if encode := getattr(network.base_model, "get_image_features", None):
        network.base_model.get_image_features = _RememberingEncoder(encode)
    return processor, network.to(device).eval().requires_grad_(False)


def _plain(text: str, tokenizer: Any) -> str:
    """A message that spells a control token, such as <image>, must stay text."""
    for token in tokenizer.added_tokens_decoder.values():
        if token.special:
            text = text.replace(token.content, f"{token.content[0]} {token.content[1:]}")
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
        [noise] = torch.from_numpy(word_noise(self.keys, np.array([position]))).to(logits.device)
        drawn = sample_nucleus(scaled, self.sampling.top_p, noise)
        return torch.full_like(logits, -torch.inf).scatter_(1, drawn[:, None], 0)


class _RememberingEncoder:
    """A model's `get_image_features` that encodes a picture once, however many rounds show it.

    That takes pixels of shape [N, 3, H, W] or [1, N, 3, H, W], with at most a mask beside them.
    Architectures that pack their pictures in other ways encode them every time.
    """

    def __init__(self, encode: Callable[..., Any]) -> None:
        update_wrapper(self, encode)  # `generate` reads the signature
        self._encode = encode
        self._features: OrderedDict[bytes, tuple[Any, int]] = OrderedDict()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        from transformers.modeling_outputs import BaseModelOutputWithPooling

        tensors = {name: value for name, value in kwargs.items() if isinstance(value, Tensor)}
        pixels = tensors.get("pixel_values")
        is_packed = args or tensors.keys() - {"pixel_values", "pixel_attention_mask"}
        if is_packed or pixels is None or pixels.shape[:-4] not in ((), (1,)) or pixels.ndim < 4:
            return self._encode(*args, **kwargs)
        axis = pixels.ndim - 4
        features = [
            self._one({name: t.narrow(axis, place, 1) for name, t in tensors.items()}, kwargs)
            for place in range(pixels.shape[axis])
        ]
        is_list = not isinstance(features[0], Tensor)
        joined: Any = (
            [part for parts in features for part in parts] if is_list else torch.cat(features)
        )
        return BaseModelOutputWithPooling(pooler_output=joined)

    def _one(self, picture: dict[str, Tensor], kwargs: dict[str, Any]) -> Any:
        content = (t.cpu().contiguous().view(torch.uint8).numpy() for t in picture.values())
        key = b"".join(hashlib.sha256(array.data).digest() for array in content)
        if key not in self._features:
            while sum(size for _, size in self._features.values()) > _REMEMBERED_BYTES:
                self._features.popitem(last=False)
            features = self._encode(**kwargs | picture).pooler_output
            self._features[key] = features, sum(part.nbytes for part in features)
        self._features.move_to_end(key)
        return self._features[key][0]
