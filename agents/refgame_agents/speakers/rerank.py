"""Sample and rank."""

import hashlib
from collections.abc import Mapping
from typing import Annotated, Any
from weakref import WeakKeyDictionary

import torch
from msgspec import Meta
from torch import Tensor

from refgame_agents.base import Speaker
from refgame_agents.kit import SpeakerKit
from refgame_agents.loading.loader import AgentSpec
from refgame_agents.models.simulator import Simulator
from refgame_agents.settings import Share
from refgame_agents.workbench import Workbench
from refgame_env.data.gallery import Gallery
from refgame_env.game.players import learns
from refgame_env.game.utterances import Utterances
from refgame_env.game.views import SpeakerView
from refgame_env.game.vocabulary import PAD, UNK
from refgame_env.support.errors import RefgameError

_DRAFTS_AT_ONCE = 2048
_BATCHES_KEPT, _DRAFTS_WORTH_KEEPING = 256, 256
_recent_drafts: WeakKeyDictionary[Workbench, dict[object, Tensor]] = WeakKeyDictionary()
"""Each audience's speaker needs the same drafts. A plug-in has its own workbench and memo."""


class RerankSpeaker(Speaker):
    """Samples several drafts, and says the one that a text-only simulator rates highest.

    Args:
        kit: Gives the language model and the simulator.
        drafts: How many it samples for each round, up to 2,048.
        top_p: The nucleus that it samples from. By default, the setting of that name.
        source: A speaker that writes the drafts in place of the language model, such as `vlm`.
    """

    def __init__(
        self,
        kit: SpeakerKit,
        drafts: Annotated[int, Meta(ge=1, le=_DRAFTS_AT_ONCE)] = 32,
        top_p: Share | None = None,
        source: AgentSpec[Speaker] | None = None,
    ) -> None:
        super().__init__(kit)
        self.source: Any = source and source.build(kit)
        self.model, self.simulator = kit.language_model, self.choose_simulator()
        self.drafts, self.top_p = drafts, top_p

    @staticmethod
    def check_pairing(options: Mapping[str, Any], gallery: Gallery, has_domain: bool) -> None:
        if source := options.get("source"):
            if not callable(getattr(source.cls, "drafts", None)):
                raise RefgameError("a source needs a method drafts(view, count), as vlm has")
            if source.cls.oracle or learns(source.cls):
                raise RefgameError("a source can neither be an oracle nor learn while playing")
            if options.get("top_p") is not None:
                raise RefgameError("give top_p to the source, as in rerank[source=vlm[top_p=0.8]]")

    def choose_simulator(self) -> Simulator:
        return self.kit.simulator(text_only=True)

    def speak(self, view: SpeakerView) -> list[str] | Utterances:
        size = _DRAFTS_AT_ONCE // self.drafts
        if not self.source:
            return [text for part in view.batches(size) for text in self._best_sampled(part)]
        drafts = self.source.drafts(view, self.drafts)
        if [len(texts) for texts in drafts] != [self.drafts] * len(view):
            raise RefgameError(f"a source must give each round a list of {self.drafts} drafts")
        drafts = [own if isinstance(own, Utterances) else Utterances(own) for own in drafts]
        best = [
            place
            for start in range(0, len(view), size)
            for place in self._best_of(view[start : start + size], drafts[start : start + size])
        ]
        return Utterances(
            [own.texts[place] for own, place in zip(drafts, best, strict=True)],
            errors=[own.errors[0] if own.errors and all(own.errors) else None for own in drafts],
            replies=[[reply for some in own.replies or () for reply in some] for own in drafts],
        )

    def _best_sampled(self, view: SpeakerView) -> list[str]:
        drafts = self._sample(view)
        return self.model.texts(drafts[range(len(view)), self._beliefs(view, drafts).argmax(dim=1)])

    def _sample(self, view: SpeakerView) -> Tensor:
        """Tokens [B, N, T], which the caller must not change."""
        model = self.model
        if len(view) * self.drafts < _DRAFTS_WORTH_KEEPING:
            return model.drafts(view, self.drafts, self.top_p)
        recent = _recent_drafts.setdefault(self.kit.workbench, {})
        sources = torch.tensor(view.rounds.keys), *model.encode(view), *model.net.parameters()  # type: ignore[misc]
        asked = _checksum(*sources), self.drafts, model.top_p if self.top_p is None else self.top_p
        if asked not in recent:
            if len(recent) == _BATCHES_KEPT:
                recent.popitem()  # the newest: each audience asks from the start
            recent[asked] = model.drafts(view, self.drafts, self.top_p)
        return recent[asked]

    def _best_of(self, view: SpeakerView, drafts: list[Utterances]) -> list[int]:
        """The listener hears a draft whole. The simulator reads the words that it can know."""
        flat = [text for own in drafts for text in own.texts]
        tokens = self.model.tokens(flat)
        # It never met <unk> in training, so what it makes of one is noise.
        tokens[tokens == UNK] = PAD
        tokens = tokens.gather(1, (tokens == PAD).byte().argsort(dim=1, stable=True))
        beliefs = self._beliefs(view, tokens.unflatten(0, (len(view), -1))).cpu()
        beliefs[torch.tensor([not text for text in flat]).view_as(beliefs)] = -torch.inf
        return beliefs.argmax(dim=1).tolist()

    def _beliefs(self, view: SpeakerView, drafts: Tensor) -> Tensor:
        """Tokens [B, N, T] -> [B, N] the log-probability that the listener picks the target."""
        scores = self.simulator.alternatives(self.simulator.look(view), drafts)
        return scores.log_softmax(dim=2)[torch.arange(len(view)), :, torch.tensor(view.target)]


def _checksum(*tensors: Tensor) -> str:
    checksum = hashlib.sha256()
    for tensor in tensors:
        checksum.update(tensor.detach().cpu().flatten().contiguous().view(torch.uint8).numpy().data)
    return checksum.hexdigest()
