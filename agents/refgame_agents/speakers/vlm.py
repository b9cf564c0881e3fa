"""A pretrained vision-language model as a speaker."""

import hashlib
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from refgame_agents.base import Speaker, require_pictures
from refgame_agents.kit import SpeakerKit
from refgame_agents.loading.catalog import DEFAULT_VLM
from refgame_agents.models.decoding import draft_keys
from refgame_agents.pretrained.failures import Failures
from refgame_agents.pretrained.prompt import Message, Prompt, PromptFile
from refgame_agents.pretrained.vision_language import Sampling, VlmName, load_model, model_key
from refgame_agents.pretrained.waiting import progress_if
from refgame_agents.settings import Rate, Share
from refgame_env.data.gallery import Gallery
from refgame_env.game.views import SpeakerView
from refgame_env.game.vocabulary import MAX_TEXT_BYTES
from refgame_env.support.cache import Arrays, cached
from refgame_env.support.errors import RefgameError
from refgame_env.support.fingerprints import digest

DEFAULT_PROMPT = "What is in this picture? Answer in a few words."
_NEEDS_A_DOMAIN = "the prompt names {audience}, so vlm must be told of a listener that has a domain"

Length = Annotated[int, msgspec.Meta(ge=1, le=256)]


class VlmSpeaker(Speaker):
    """A pretrained vision-language model, prompted to describe the target."""

    caches_matches = False
    """It caches each generation instead: a match may hold failures that a rerun would mend."""

    def __init__(
        self,
        kit: SpeakerKit,
        model: VlmName | None = None,
        prompt: Prompt | None = None,
        prompt_file: PromptFile | None = None,
        top_p: Share | None = None,
        temperature: Rate = 0.7,
        max_tokens: Length = 30,
        split_pictures: bool = False,
    ) -> None:
        super().__init__(kit)
        self.prompt = _one_prompt(prompt, prompt_file)
        # Reading it from the kit counts as consulting the audience.
        audience = kit.audience if self.prompt.names_audience else ""
        if audience is None:
            raise RefgameError(_NEEDS_A_DOMAIN)
        self._audience, self.name = audience, str(model or DEFAULT_VLM)
        self._model_key = model_key(self.name)
        top_p = kit.settings.top_p if top_p is None else top_p
        self.sampling = Sampling(top_p, temperature, max_tokens, split_pictures)
        self.failures = Failures(self.name)
        self._picture_digests: dict[int, str] = {}

    @staticmethod
    def check_pairing(options: Mapping[str, Any], gallery: Gallery, has_domain: bool) -> None:
        require_pictures("vlm", gallery)
        prompt = _one_prompt(options.get("prompt"), options.get("prompt_file"))
        if prompt.names_audience and not has_domain:
            raise RefgameError(_NEEDS_A_DOMAIN)
        if not options.get("model"):  # one that was named has been checked already
            VlmName(DEFAULT_VLM)

    def speak(self, view: SpeakerView) -> list[str]:
        return [text for (text,) in self.drafts(view, 1)]

    def drafts(self, view: SpeakerView, count: int) -> list[list[str]]:
        """`count` utterances for each round. The first has the randomness that `speak` uses."""
        keys = draft_keys(view.rounds.keys, count)
        if self.sampling.top_p == 0:  # so rounds with the same message share one generation
            keys = np.zeros_like(keys[:, :1])
        drafts, targets = [[""] * count for _ in keys], view.rounds.target_image
        description = f"describing {len(view):,} rounds with {self.name}"
        with progress_if(len(view) > 1, description, len(view)) as advance:
            # One round at a time, so that no padding or rounding is shared. Sorted, as the
            # model remembers the last picture.
            for row in targets.argsort(stable=True).tolist():
                texts = self._answers(self.prompt.fill(view, row, self._audience), keys[row])
                self.failures.add_answers(texts)
                drafts[row] = texts * (count // len(texts))
                advance(1)
        self.failures.report(len(view))
        return drafts

    def _answers(self, message: Message, keys: NDArray[np.int64]) -> list[str]:
        bench, picture = self.kit.workbench, self.kit.gallery.picture

        def generate() -> Arrays:
            model = load_model(self.name, self._model_key, bench.device, bench.trains_in_bfloat16)
            parts = [p if isinstance(p, str) else Image.fromarray(picture(p)) for p in message]
            try:
                texts = model.generate(parts, self.sampling, keys)
            except Exception as error:  # each architecture and device has exceptions of its own
                cause = str(error).strip().partition("\n")[0]
                raise RefgameError(
                    f"{self.name} failed with {type(error).__name__}: {cause:.200}; "
                    "finished replies are kept, and a rerun resumes"
                ) from error
            return {"texts": np.frombuffer(msgspec.json.encode(texts), np.uint8)}

        content = [p if isinstance(p, str) else {"picture": self._digest(p)} for p in message]
        is_rounded = self.kit.settings.precision in ("mixed", "bfloat16")
        key = digest(self._model_key, is_rounded, content, self.sampling, keys.tolist())
        texts = msgspec.json.decode(cached("generation", key, generate)["texts"].tobytes())
        return [as_utterance(text) for text in texts]

    def _digest(self, image: int) -> str:
        if image not in self._picture_digests:
            pixels = self.kit.gallery.picture(image)
            checksum = hashlib.sha256(pixels.tobytes()).hexdigest()
            self._picture_digests[image] = f"{pixels.shape} {checksum}"
        return self._picture_digests[image]


def _one_prompt(prompt: Prompt | None, prompt_file: PromptFile | None) -> Prompt:
    if prompt and prompt_file:
        raise RefgameError("vlm takes prompt= or prompt_file=, not both")
    return prompt or prompt_file or Prompt(DEFAULT_PROMPT)


def as_utterance(answer: str) -> str:
    """An answer on one line, cut to the length that an utterance may have."""
    line = " ".join(answer.replace("\0", " ").split())
    return line.encode()[:MAX_TEXT_BYTES].decode(errors="ignore")
