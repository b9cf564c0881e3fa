"""Which words a listener knows, inferred from its choices.

For new pictures there is nothing to learn by heart. The speaker supposes that a word that the
listener knows means what it means to the speaker, and that any other is ignored.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from refgame_agents.guidance.search import Guide
from refgame_agents.kit import Kit, SpeakerKit
from refgame_agents.models.lexicon import Lexicon
from refgame_agents.training.captioner import PretrainedLanguageModel
from refgame_env.game.randomness import derive_seed
from refgame_env.game.rounds import Rounds
from refgame_env.game.views import SpeakerView
from refgame_env.game.vocabulary import SPECIALS
from refgame_env.rules import deal
from refgame_env.support.fingerprints import digest

CHOICES = 2000
"""How many `guided` asks for, unless it is given a budget."""

_TOKENS_HEARD = 10 ** (np.arange(3, 11) / 2)
_SHARES_KNOWN = (0.03, 0.2, 0.6, 1.0)
"""The kinds of listener: each has heard that many tokens, or knows that share of the words."""
_SURPRISE = 0.005
"""The least chance, for any kind of listener, that it knows a word or lacks one."""
_ODDS_ON_TOLD_DOMAIN = 30
_LAPSES = 0.1
"""The chance of a choice that the fits do not explain, as the listener has other eyes."""
_SHARPNESS = 3
"""What a standard deviation of fit adds to a picture's logit."""
_ABSTRACT_FIT, _ABSTRACT_WEIGHT = 0.4, 0.2
"""The eyes of two models agree less on words such as "the", which people also heed less."""
_SHARPENING, _ABSTRACT_FIT_IN_SPEAKING = 1.5, 0.3
"""Speaking relies more on content words than weighing evidence does, and less on the others."""
_HEDGE = 0.4
"""How much a typical listener of the kind counts, beside the one believed to be listening."""
_PHASES, _ROUNDS_TO_PROBE_IN = 32, 512


class KnownWords(nn.Module):
    """A belief about a listener's vocabulary, by Bayes' rule.

    A kind of listener gives each word a chance of being known: it has heard so many tokens of one
    domain or of all, or it knows a share of the words at random. Evidence about one word changes
    which kind is likely, and so what is expected of the others.

    Args:
        kit: Gives the language model, each domain's utterances, and the audience if it is told.
    """

    evidence: Tensor
    """[V] log P(choices seen | the word is known) - log P(choices seen | it is not)"""

    def __init__(self, kit: Kit) -> None:
        super().__init__()
        self.model = model = _pretrained(kit)
        self.meanings = _meanings(model)
        counts = kit.workbench.tensor(model.counts_by_domain).to(self.meanings)
        counts = torch.cat([counts, counts.sum(dim=0, keepdim=True)])
        rates = counts / counts.sum(dim=1, keepdim=True).clamp(min=1)
        heard = -(-rates[:, None] * rates.new_tensor(_TOKENS_HEARD)[:, None]).expm1()
        at_random = rates.new_tensor(_SHARES_KNOWN)[:, None].expand(-1, rates.shape[1])
        self.kinds = torch.cat([heard.flatten(0, 1), at_random]).clamp(_SURPRISE, 1 - _SURPRISE)
        """[H, V] for each kind of listener, the chance that it knows each word."""
        self.prior = rates.new_zeros(len(self.kinds))
        if kit.audience is not None:
            first = kit.domains.index(kit.audience) * len(_TOKENS_HEARD)
            self.prior[first : first + len(_TOKENS_HEARD)] = np.log(_ODDS_ON_TOLD_DOMAIN)
        self.register_buffer("evidence", torch.zeros_like(self.kinds[0]))

    def chances(self) -> tuple[Tensor, Tensor]:
        """Two [V]: the chance that this listener knows each word, and that one of its kind does."""
        if_known, if_not = self.kinds.log() + self.evidence, (-self.kinds).log1p()
        belief = (self.prior + if_known.logaddexp(if_not).sum(dim=1)).softmax(dim=0)
        chances = belief @ torch.stack([(if_known - if_not).sigmoid(), self.kinds])
        chances[:, : len(SPECIALS)] = 0
        return chances[0], chances[1]

    def guides(self, weight: float) -> list[Guide]:
        meanings = _SHARPENING * _meanings(self.model, _ABSTRACT_FIT_IN_SPEAKING)
        own, typical = (_lexicon(self.model, meanings, known) for known in self.chances())
        return [Guide(own, weight), Guide(typical, _HEDGE * weight)]

    def observe(self, view: SpeakerView, texts: Sequence[str], choices: NDArray[np.int64]) -> None:
        """Weigh each word said, with the others known as far as they are now believed to be."""
        tokens = self.model.tokens(texts)
        images, chosen = (torch.tensor(a, device=tokens.device) for a in (view.images, choices))
        fits = self.meanings[tokens] @ self.model.features[images].to(self.meanings).mT  # [B, T, K]
        known = self.chances()[0][tokens][..., None]
        other_fits = (known * fits).sum(dim=1, keepdim=True) - known * fits
        other_weights = 1 + known.sum(dim=1, keepdim=True) - known

        def log_likelihood(scores: Tensor) -> Tensor:
            chance = scores.softmax(dim=2)[torch.arange(len(tokens)), :, chosen]
            return ((1 - _LAPSES) * chance + _LAPSES / images.shape[1]).log()

        ratios = log_likelihood((other_fits + fits) / (other_weights + 1))
        ratios -= log_likelihood(other_fits / other_weights)
        counted = (tokens >= len(SPECIALS)) & (chosen[:, None] >= 0)  # a listener can fail
        self.evidence = self.evidence.index_add(
            0, tokens[counted], ratios[counted].to(self.evidence)
        )

    def reset(self) -> None:
        self.evidence = torch.zeros_like(self.evidence)


def anyones_lexicon(kit: Kit) -> Lexicon:
    """A listener that knows every word."""
    model = _pretrained(kit)
    weights = _ABSTRACT_WEIGHT + (1 - _ABSTRACT_WEIGHT) * model.net.concreteness
    return _lexicon(model, _meanings(model), weights)


def probe_listener(kit: SpeakerKit, rounds: Rounds, choices: int) -> KnownWords:
    """What `choices` of the listener's choices on `rounds` show of its vocabulary."""
    inputs = digest(rounds.ids.tolist()), choices
    train = partial(_probe, kit, rounds, choices)
    return kit.trained("known-words", __name__, inputs, partial(KnownWords, kit), train)


def _probe(kit: SpeakerKit, rounds: Rounds, choices: int, belief: KnownWords) -> None:
    """Say one word at a time, the least certain first, where it points most clearly."""
    model, seed = belief.model, derive_seed(kit.seed, "probes")
    _, distinct = np.unique(np.sort(rounds.images), axis=0, return_index=True)
    rounds = rounds[distinct[rounds.keys[distinct].argsort()[:_ROUNDS_TO_PROBE_IN]]]
    images = kit.workbench.tensor(rounds.images)
    fits = model.features[images].to(belief.meanings) @ belief.meanings.T
    clarity, place = fits.softmax(dim=1).max(dim=1)  # [R, V]
    pointed_at = images.gather(1, place)

    phases = max(_PHASES, -(-choices // (len(model.vocabulary) - len(SPECIALS))))
    for phase, part in enumerate(np.array_split(np.arange(choices), min(phases, choices))):
        known = belief.chances()[0]
        worth = known * (1 - known) * clarity.amax(dim=0).square()
        words = worth[len(SPECIALS) :].topk(len(part)).indices + len(SPECIALS)
        rows = clarity[:, words].argmax(dim=0)
        # Two models that disagree about a word and a picture would do so again.
        clarity[:, words] *= 1 - 0.5 * (pointed_at[:, words] == pointed_at[rows, words])
        view = kit.view(deal(rounds[rows.cpu().numpy()], seed, phase))
        texts = model.texts(words[:, None])
        belief.observe(view, texts, kit.ask(view, texts))


def _pretrained(kit: Kit) -> PretrainedLanguageModel:
    assert isinstance(kit.language_model, PretrainedLanguageModel)
    return kit.language_model


def _meanings(model: PretrainedLanguageModel, abstract_fit: float = _ABSTRACT_FIT) -> Tensor:
    """[V, E] in float32 or better, as their fits are summed word after word."""
    trust = abstract_fit + (1 - abstract_fit) * model.net.concreteness
    meanings = _SHARPNESS * trust[:, None] * model.net.vectors
    return meanings.to(torch.promote_types(meanings.dtype, torch.float32))


def _lexicon(model: PretrainedLanguageModel, meanings: Tensor, weights: Tensor) -> Lexicon:
    pictures = model.features.to(meanings)[:, None]
    return Lexicon(weights.to(meanings)[:, None], meanings[:, None], pictures, prior_weight=1)
