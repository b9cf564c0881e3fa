"""Fitting a lexicon to what was said, and which picture was then chosen."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from refgame_agents.kit import Kit
from refgame_agents.models.lexicon import Lexicon, LexiconNet
from refgame_agents.training.stages import Curve, load_or_train, stage_key
from refgame_agents.workbench import Workbench
from refgame_env.game.vocabulary import UNK

MEMBERS = 4
_COMMON_WORDS = 1536
"""Guided speech keeps to these. Rarer words are too seldom heard to learn anything about."""
_WIDTH = 48
_BATCHES_PER_EPOCH, _LARGEST_BATCH = 32, 2048
_ENOUGH_UPDATES = 360


class Trials(NamedTuple):
    """What a listener heard, saw and chose in B rounds."""

    tokens: Tensor
    """[B, T]"""
    images: Tensor
    """[B, K]"""
    choices: Tensor
    """[B]"""

    @classmethod
    def of(
        cls,
        bench: Workbench,
        texts: Sequence[str],
        images: NDArray[np.int64],
        choices: NDArray[np.int64],
    ) -> "Trials":
        tokens = bench.tensor(bench.dataset.vocabulary.encode(texts, bench.dataset.max_tokens))
        tokens = tokens.where(tokens < common_words(bench), UNK)
        answered = bench.tensor(choices >= 0)  # a listener can fail
        return cls(*(part[answered] for part in (tokens, *map(bench.tensor, (images, choices)))))

    @classmethod
    def concatenate(cls, parts: Sequence["Trials"]) -> "Trials":
        return cls(*map(torch.cat, zip(*parts, strict=True)))


def common_words(bench: Workbench) -> int:
    return min(len(bench.dataset.vocabulary), _COMMON_WORDS)


def new_net(bench: Workbench, members: int = MEMBERS) -> LexiconNet:
    return LexiconNet(common_words(bench), bench.features.shape[1], members, _WIDTH).to(
        bench.device
    )


@torch.no_grad()
def lexicon_of(bench: Workbench, net: LexiconNet) -> Lexicon:
    dtype = torch.promote_types(bench.dtype, torch.float32)  # it is summed, word after word
    return net.lexicon(bench.features.to(net.energies), dtype)


def fit_lexicon(
    bench: Workbench, net: LexiconNet, trials: Trials, epochs: int, rate: float = 0.015
) -> Curve:
    """Train each member on all trials. There is no validation, which would cost choices."""
    count = len(trials.choices)
    batch = min(math.ceil(count / _BATCHES_PER_EPOCH), _LARGEST_BATCH)
    batches = math.ceil(count / batch)
    epochs = min(epochs, math.ceil(_ENOUGH_UPDATES / batches))
    groups: list[dict[str, Any]] = [
        {"params": [net.meanings, net.any_word]},
        {"params": net.see.parameters(), "lr": rate / 5},
        {"params": [net.energies], "lr": rate * 6},  # a few weighty words decide most choices
    ]
    optimizer = torch.optim.AdamW(groups, rate, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, epochs * batches)
    curve = Curve(loss=[], validation=[], measure="", chosen_epoch=epochs - 1)
    for _ in range(epochs):
        losses = []
        for rows in torch.randperm(count).split(batch):
            scores = net(bench.features, trials.tokens[rows], trials.images[rows])
            loss = torch.nn.functional.cross_entropy(
                scores, trials.choices[rows, None].expand(-1, net.members)
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            losses.append(loss.detach())
        curve["loss"].append(float(torch.stack(losses).mean()))
    return curve


def common_sense(kit: Kit) -> Lexicon:
    """What words mean to people, from the utterances that the speaker itself was trained on."""
    bench = kit.workbench

    def train(net: LexiconNet) -> Curve:
        rounds = kit.data("train")
        said = Trials.of(bench, kit.human_utterances(rounds), rounds.images, rounds.target)
        return fit_lexicon(bench, net, said, epochs=6, rate=0.01)

    key, make = stage_key(kit, __name__), partial(new_net, bench, 2)
    return lexicon_of(bench, load_or_train(kit, "common-sense", key, make, train))
