"""The options of `vlm`, and how either role turns rounds into conversations."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar

from msgspec import Meta

from refgame_agents.base import require_pictures
from refgame_agents.chat.local import LocalModel, check_model
from refgame_agents.chat.model import ChatModel, Sampling
from refgame_agents.chat.prompts import (
    RECAP_SLOTS,
    Conversation,
    Piece,
    Prompt,
    PromptFile,
    conversation,
)
from refgame_agents.chat.server import ExtraBody, ServedModel, Server
from refgame_agents.kit import Kit
from refgame_agents.loading.catalog import DEFAULT_VLM
from refgame_agents.settings import Count, Rate, Share, Size, Weight
from refgame_env import Exchange
from refgame_env.data.gallery import Gallery
from refgame_env.support.errors import RefgameError

NEEDS_A_DOMAIN = "the prompt names {audience}, so vlm must be told of a listener that has a domain"

_CONCURRENCY, _TIMEOUT, _RETRIES = 8, 120.0, 6
_SERVER_DEFAULTS = {
    "concurrency": _CONCURRENCY,
    "timeout": _TIMEOUT,
    "retries": _RETRIES,
    "key_variable": None,
    "extra_body": None,
}


class NameOrFolder(str):
    """Takes a `Path` too. Unlike a `ModelName`, it never looks a server's model up on the Hub."""


@dataclass
class Failures:
    causes: Counter[str] = field(default_factory=Counter)
    """How many of the agent's answers were bad, for each cause."""


class ChatAgent:
    """What `VlmSpeaker` and `VlmListener` share. They document the options."""

    caches_matches = False
    """Each reply is cached instead, under what was asked."""
    costly = True
    """So a benchmark plays no round with it that it was not asked to."""
    file_options: ClassVar[tuple[str, ...]] = ("prompt_file", "recap_file")

    slots: ClassVar[tuple[str, ...]]
    implied_slots: ClassVar[tuple[str, ...]]
    """What comes first, in this order, in a prompt that lacks them."""
    default_recap: ClassVar[str]
    samples: ClassVar[bool]
    """Whether `top_p` defaults to the setting of that name, rather than to 0."""

    def __init__(
        self,
        kit: Kit,
        model: NameOrFolder | None = None,
        prompt: Prompt | None = None,
        prompt_file: PromptFile | None = None,
        top_p: Share | None = None,
        temperature: Weight = 0.7,
        max_tokens: Size = 30,
        split_pictures: bool = False,
        url: str | None = None,
        recap: Prompt | None = None,
        recap_file: PromptFile | None = None,
        history: Count | None = None,
        concurrency: Annotated[int, Meta(ge=1, le=256)] = _CONCURRENCY,
        timeout: Rate = _TIMEOUT,
        retries: Count = _RETRIES,
        key_variable: str | None = None,
        extra_body: ExtraBody | None = None,
    ) -> None:
        self.kit: Any = kit
        self.prompt = self._prompt(prompt, prompt_file, url)
        self.recap, self.history = self._recap(recap, recap_file), history
        self.reads_history = history != 0
        self.failures = Failures()
        if top_p is None:
            top_p = kit.settings.top_p if self.samples else 0
        is_greedy = top_p == 0 or temperature == 0
        sampling = Sampling(*((0.0, 1.0) if is_greedy else (top_p, temperature)), max_tokens)
        name, gallery = str(model or DEFAULT_VLM), kit.gallery
        self.model: ChatModel
        if url is None:
            device, bfloat16 = kit.workbench.device, kit.workbench.trains_in_bfloat16
            self.model = LocalModel(name, gallery, sampling, split_pictures, device, bfloat16)
        else:
            server = Server(url, key_variable, timeout, retries)
            self.model = ServedModel(name, gallery, sampling, server, extra_body or {}, concurrency)

    @staticmethod
    def default_prompt(is_served: bool) -> str:
        raise NotImplementedError

    @classmethod
    def check_pairing(cls, options: Mapping[str, Any], gallery: Gallery, has_domain: bool) -> None:
        url = options.get("url")
        if url is not None:
            Server(url, options.get("key_variable"), _TIMEOUT, _RETRIES).check()
        require_pictures("vlm", gallery)
        prompt = cls._prompt(options.get("prompt"), options.get("prompt_file"), url)
        cls._recap(options.get("recap"), options.get("recap_file"))
        if "{audience}" in prompt.slots and not has_domain:
            raise RefgameError(NEEDS_A_DOMAIN)
        if url is None:
            for option, default in _SERVER_DEFAULTS.items():
                if options.get(option, default) != default:  # a saved agent spells defaults out
                    raise RefgameError(f"vlm's {option} is for a server, so it needs url=")
            check_model(str(options.get("model") or DEFAULT_VLM))
        elif options.get("split_pictures"):
            raise RefgameError("vlm's split_pictures is for a local model; a server decides itself")

    def conversation(
        self, values: Mapping[str, Sequence[Piece]], history: Sequence[Exchange]
    ) -> Conversation:
        """One round's conversation, from what fills its slots and from its game's history."""
        told = list(history)[0 if self.history is None else max(len(history) - self.history, 0) :]
        values = {**values, "{history}": self.recap.recap(told)}
        return conversation(self.prompt.fill(values, self.implied_slots))

    @classmethod
    def _prompt(cls, text: Prompt | None, file: Prompt | None, url: str | None) -> Prompt:
        prompt = _one_of("prompt", text, file) or Prompt(cls.default_prompt(url is not None))
        prompt.require_slots_among(cls.slots)
        if "{utterance}" in cls.slots and "{utterance}" not in prompt.slots:
            raise RefgameError("a listener's prompt needs {utterance}")
        return prompt

    @classmethod
    def _recap(cls, text: Prompt | None, file: Prompt | None) -> Prompt:
        recap = _one_of("recap", text, file) or Prompt(cls.default_recap)
        recap.require_slots_among(RECAP_SLOTS)
        return recap


def _one_of(option: str, text: Prompt | None, file: Prompt | None) -> Prompt | None:
    if text and file:
        raise RefgameError(f"vlm takes {option}= or {option}_file=, not both")
    return text or file
