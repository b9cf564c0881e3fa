"""The pragmatic listener of Rational Speech Acts (Frank and Goodman 2012).

It imagines a speaker who wants a base listener L0 to find the target t, and who otherwise talks
like the language model S0. It picks the candidate for which that speaker would most likely say u:

    S1(u | t) = S0(u | t) * L0(t | u) ** alpha / (the sum of the same over all utterances)
"""

from typing import Annotated

import numpy as np
import torch
from msgspec import Meta
from numpy.typing import NDArray
from scipy.special import logsumexp

from refgame_agents.base import Listener
from refgame_agents.kit import Kit
from refgame_agents.listeners.beliefs import log_beliefs
from refgame_agents.listeners.contextual import ContextualListener
from refgame_agents.loading.loader import AgentSpec
from refgame_agents.settings import Weight
from refgame_env.game.players import ask_listener
from refgame_env.game.randomness import derive
from refgame_env.game.rounds import Rounds
from refgame_env.game.utterances import Scores, Utterances
from refgame_env.game.views import ListenerView
from refgame_env.game.vocabulary import PAD, UNK

_SAMPLES_AT_ONCE = 2048


class RsaListener(Listener):
    """Reasons about why a speaker said that, and not something else.

    Args:
        kit: Gives the language model.
        base: The literal listener, `contextual` by default. Its scores are read as logits, but
            for the cosines of `clip` and `lay`, which are scaled first.
        alpha: How much the imagined speaker cares about being understood.
        samples: How many other utterances are imagined for each candidate; at most 4,096.
    """

    has_domain = False
    depends_on_seed = True

    def __init__(
        self,
        kit: Kit,
        base: AgentSpec[Listener] | None = None,
        alpha: Weight = 6,
        samples: Annotated[int, Meta(ge=1, le=4096)] = 8,
    ) -> None:
        super().__init__(kit)
        self.base = kit.listener(base) if base else ContextualListener(kit)
        self.model, self.alpha, self.samples = kit.language_model, alpha, samples
        self.pass_feedback_to(self.base)

    def listen(self, view: ListenerView) -> Scores:
        """The scores are log S1."""
        heard = ask_listener(self.base, view)
        replies = [list(replies) for replies in heard.replies or [()] * len(view)]
        literal, scores = log_beliefs(self.base, heard), np.zeros(view.images.shape)
        size = max(1, _SAMPLES_AT_ONCE // (view.images.shape[1] * self.samples))
        for start in range(0, len(view), size):
            rows = slice(start, start + size)
            fluency, others, is_new = self._imagine(view[rows])
            imagined = self._try_out(view[rows], others)
            for row, reply in enumerate(imagined.replies or ()):
                replies[start + row // is_new[0].size] += reply
            beliefs = log_beliefs(self.base, imagined).reshape(*is_new.shape, -1)
            in_own_target = np.einsum("bknk->bkn", beliefs)  # the one that each sample is about
            scores[rows] = _log_s1(
                fluency + self.alpha * literal[rows],
                np.where(is_new, self.alpha * in_own_target, -np.inf),
            )
        return Scores(scores, heard.errors, replies if any(replies) else None)

    def _imagine(
        self, view: ListenerView
    ) -> tuple[NDArray[np.float64], list[str], NDArray[np.bool_]]:
        """Put the language model in the speaker's place, with each candidate as its target.

        Returns log S0 [B, K] of what was heard, B * K * N samples, and [B, K, N] whether each
        differs from what was heard.
        """
        model, (count, candidates) = self.model, view.images.shape
        rows, targets = np.divmod(np.arange(count * candidates), candidates)
        zeros, unmentioned = np.zeros_like(rows), np.full(len(rows), "", object)
        keys = derive(self.kit.seed, "rsa", view.images.ravel())
        rounds = Rounds(zeros, view.images[rows], targets, zeros, zeros + 1, unmentioned, keys)
        plan = model.encode(self.kit.view(rounds))

        # The model never said <unk> in training, so how likely it finds one is noise.
        tokens = model.tokens(view.texts)
        heard = np.array(model.texts(tokens.masked_fill(tokens == UNK, PAD)), object)[rows]
        fluency = model.score(plan, model.tokens(heard.tolist())).cpu().double().numpy()

        each = torch.arange(len(rows), device=model.device).repeat_interleave(self.samples)
        sample_keys = derive(keys[:, None], np.arange(self.samples)).ravel()
        others = model.texts(model.sample(plan.select(each), sample_keys, top_p=1))
        is_new = np.array(others, object) != heard.repeat(self.samples)
        return fluency.reshape(count, candidates), others, is_new.reshape(count, candidates, -1)

    def _try_out(self, view: ListenerView, texts: list[str]) -> Scores:
        """What the base listener would make of other texts, the same number for each round."""
        same = view[np.arange(len(view)).repeat(len(texts) // len(view))]
        other = ListenerView(
            view.gallery, same.images, Utterances(texts), same.history, same.repetition
        )
        return ask_listener(self.base, other)


def _log_s1(heard: NDArray[np.float64], sampled: NDArray[np.float64]) -> NDArray[np.float64]:
    """[B, K] from the logs of S1's numerator [B, K] and of each sample's L0 ** alpha [B, K, N].

    In the sum over all utterances, the term for what was heard is exact. The samples that differ
    from it estimate the rest, without bias.
    """
    rest = logsumexp(sampled, axis=2) - np.log(sampled.shape[2])
    return -np.logaddexp(0, rest - heard)
