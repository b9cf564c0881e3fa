"""Beam search for an utterance that is both likely and likely to be understood.

It maximises log P(utterance) + the sum over guides of weight * log P(target | utterance).
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from refgame_agents.language_model import LanguageModel
from refgame_agents.models.lexicon import Lexicon
from refgame_env.game.views import SpeakerView
from refgame_env.game.vocabulary import EOS, SOS, SPECIALS

_ROUNDS_AT_ONCE = 32
"""In scoring every word against a round's pictures, where memory would otherwise peak."""


class Guide(NamedTuple):
    """One term of the objective."""

    lexicon: Lexicon
    """A model of a listener."""
    weight: float
    """How much its understanding counts against fluency."""
    trust: Tensor | None = None
    """[M] or [B, M], summing to 1: how far each member is believed. By default, all alike."""


class Search(NamedTuple):
    """The settings of a search."""

    beams: int
    """How many prefixes it keeps for each round."""
    min_words: int
    """The shortest utterance."""
    max_words: int
    """The longest."""
    word_bonus: float | Tensor = 0
    """What a word adds to the objective: the same for all, or [V]."""
    noise: float = 0
    """The scale of Gumbel noise on each word, from torch's generator. For practice only."""
    ramp: int = 1
    """In pruning, the guides reach their weight over this many words. With 1, every beam tends to
    open with its most telling word, whatever the grammar."""
    repeatable: Tensor | None = None
    """[V] true for the words that may come twice. By default none may."""
    shortlist: int = 24
    """How many next words it weighs for each beam."""
    hint: float = 5
    """In shortlisting, the nats that a word gains if it would point to the target on its own."""


class _Reading:
    """What one guide makes of each of W beams, as the lexicon's two running sums."""

    def __init__(self, guide: Guide, images: Tensor, target: Tensor) -> None:
        self.lexicon, self.weight, trust = guide
        weights = self.lexicon.weights
        members = weights.shape[1]
        trust = weights.new_ones(members) / members if trust is None else trust
        self.trust = trust.expand(len(images), -1)
        # The target first, so that its probability is a slice.
        places = torch.arange(images.shape[1], device=images.device)
        images = images.gather(1, (target[:, None] + places) % len(places))
        shown, self.images = images.unique(return_inverse=True)
        self.fits = self.lexicon.fits(shown)
        self.total_weight = weights.new_full((len(images), 1, members), self.lexicon.prior_weight)
        self.total_fit = weights.new_zeros(len(images), 1, len(places), members)

    def alone(self) -> Tensor:
        """[B, V] the target's probability, given each word on its own."""
        shares = self.lexicon.weights / (self.lexicon.weights + self.lexicon.prior_weight)
        beliefs = []
        for start in range(0, len(self.images), _ROUNDS_AT_ONCE):
            part = slice(start, start + _ROUNDS_AT_ONCE)
            scores = self.fits[self.images[part]].mul_(shares)
            beliefs.append(_belief(scores.transpose(1, 2), self.trust[part]))
        return torch.cat(beliefs)

    def extend(self, words: Tensor) -> Tensor:
        """[B, W, C] the guide's term of the objective, after each of words [B, W, C]."""
        weights = self.lexicon.weights[words]
        rows = self.images[:, None, None] * self.fits.shape[1] + words[..., None]
        fits = torch.nn.functional.embedding(rows, self.fits.flatten(0, 1))
        total_fit = torch.addcmul(self.total_fit[:, :, None], weights[..., None, :], fits)
        self.total_fit = total_fit.flatten(1, 2)
        self.total_weight = (self.total_weight[:, :, None] + weights).flatten(1, 2)
        belief = _belief(self.total_fit / self.total_weight[:, :, None], self.trust)
        return self.weight * belief.clamp(min=1e-9).log().view_as(words)

    def keep(self, rows: Tensor, kept: Tensor) -> None:
        self.total_weight = self.total_weight[rows, kept]
        self.total_fit = self.total_fit[rows, kept]


def _belief(scores: Tensor, trust: Tensor) -> Tensor:
    """Scores [B, X, K, M] and trust [B, M] -> the first picture's probability [B, X]"""
    odds_against = (scores[:, :, 1:] - scores[:, :, :1]).exp_().sum(dim=2)
    return (trust[:, None] / (1 + odds_against)).sum(dim=2)


@torch.no_grad()
def search(
    model: LanguageModel, view: SpeakerView, guides: Sequence[Guide], settings: Search
) -> Tensor:
    """Tokens [B, T] of the best utterance for each round, in the words that the guides know."""
    plan, device = model.encode(view), model.device
    images, target = (torch.tensor(a, device=device) for a in (view.images, view.target))
    words = len(guides[0].lexicon.weights)
    decoder = model.decoder(plan, words)
    readings = [_Reading(g, images, target) for g in guides]
    # Shortlisting follows the first guide, and as faintly as its weight if that is small.
    hint = min(settings.hint, guides[0].weight) * readings[0].alone()[:, None]
    rows = torch.arange(len(view), device=device)[:, None]

    tokens = torch.full((len(view), 1, 1), SOS, device=device)  # [B, W, 1 + length]
    fluency = understanding = hint.new_zeros(len(view), 1)
    best = tokens.new_zeros(len(view), settings.max_words)
    best_score = hint.new_full((len(view),), -torch.inf)
    for length in range(settings.max_words + 1):
        beams = tokens.shape[1]
        logits = decoder.advance(tokens[..., -1].flatten())
        log_probs = logits.log_softmax(1, hint.dtype).view(-1, beams, words)
        if length >= settings.min_words:
            score, beam = (fluency + understanding + log_probs[..., EOS]).max(dim=1)
            better = score > best_score
            best[better, :length] = tokens[better, beam[better], 1:]
            best_score = best_score.maximum(score)
        if length == settings.max_words:
            break

        log_probs += settings.word_bonus
        log_probs[..., : len(SPECIALS)] = -torch.inf
        said = tokens if settings.repeatable is None else tokens * ~settings.repeatable[tokens]
        log_probs.scatter_(2, said, -torch.inf)
        if settings.noise:
            log_probs -= settings.noise * torch.empty_like(log_probs).exponential_().log()
        options = (log_probs + hint).topk(min(settings.shortlist, words), sorted=False).indices
        extended = fluency[..., None] + log_probs.gather(2, options)
        terms = torch.stack([reading.extend(options) for reading in readings])
        fluency, understanding = extended.flatten(1), terms.sum(0).flatten(1)
        promise = fluency + min(1, (length + 1) / settings.ramp) * understanding
        kept = promise.topk(min(settings.beams, fluency.shape[1])).indices
        parents = kept // options.shape[2]

        tokens = torch.cat([tokens[rows, parents], options.flatten(1)[rows, kept, None]], dim=2)
        fluency, understanding = fluency[rows, kept], understanding[rows, kept]
        decoder.keep((rows * beams + parents).flatten())
        for reading in readings:
            reading.keep(rows, kept)
    return best
