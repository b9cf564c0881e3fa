"""The one supervised training loop, and people's utterances as examples for it."""

import copy
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import OneCycleLR, ReduceLROnPlateau

from refgame_agents.training.stages import Curve
from refgame_env.game.randomness import derive_seed
from refgame_env.game.vocabulary import PAD
from refgame_env.rules import deal
from refgame_env.support.errors import RefgameError
from refgame_env.support.progress import progress

if TYPE_CHECKING:
    from refgame_agents.kit import Kit
    from refgame_agents.settings import Training

Examples = dict[str, Tensor]
"""Columns of equal height. Batches are made of rows that are alike in the column `length`."""

_BATCHES_SORTED_TOGETHER = 32
_FEWEST_TO_VALIDATE = 128


def fit(
    kit: "Kit",
    net: nn.Module,
    training: "Training",
    description: str,
    examples: Callable[[int], Examples],
    validation: Examples,
    loss: Callable[[Examples], Tensor],
    score: Callable[[Examples], Tensor],
    measure: str = "log-likelihood",
) -> Curve:
    """Minimise `loss` on each epoch's examples, and keep the epoch that validates best.

    `score` gives a batch's values [B], of which more is better, and `measure` names them.
    """
    updates = training.epochs * math.ceil(len(examples(0)["length"]) / training.batch_size)
    rate = training.learning_rate
    optimizer = torch.optim.AdamW(
        net.parameters(), rate, weight_decay=training.weight_decay, fused=True
    )
    cycle = plateau = None
    if training.schedule == "one-cycle":
        cycle = OneCycleLR(optimizer, rate, max(updates, 20), pct_start=0.15, cycle_momentum=False)
    elif training.schedule == "plateau":  # appendix A.3; its threshold is half a point of accuracy
        plateau = ReduceLROnPlateau(optimizer, "max", 0.5, 2, threshold=5e-3, threshold_mode="abs")

    curve = Curve(loss=[], validation=[], measure=measure, chosen_epoch=0)
    best_weights = net.state_dict()
    validation_batch = max(_FEWEST_TO_VALIDATE, 2 * training.batch_size)
    with progress(f"seed {kit.seed}: training {description}", updates) as advance:
        for epoch in range(training.epochs):
            net.train()
            losses = []
            for batch in _shuffled_batches(examples(epoch), training.batch_size):
                with kit.workbench.autocast():
                    value = loss(batch)
                optimizer.zero_grad()
                value.backward()
                optimizer.step()
                if cycle:
                    cycle.step()
                losses.append(value.detach())
                advance(1)
            if not value.isfinite():
                raise RefgameError(f"training {description} diverged; lower its learning_rate")

            net.eval()
            with torch.no_grad(), kit.workbench.autocast():
                batches = validation["length"].argsort(stable=True).split(validation_batch)
                result = float(torch.cat([score(_rows(validation, b)) for b in batches]).mean())
            curve["loss"].append(float(torch.stack(losses).mean()))
            curve["validation"].append(result)
            if plateau:
                plateau.step(result)
            if result >= max(curve["validation"]):
                curve["chosen_epoch"], best_weights = epoch, copy.deepcopy(net.state_dict())
            elif epoch - curve["chosen_epoch"] >= training.patience:
                break
    net.load_state_dict(best_weights)
    return curve


def fit_chooser(
    kit: "Kit",
    net: nn.Module,
    training: "Training",
    description: str,
    examples: Callable[[int], Examples],
    validation: Examples,
    scores: Callable[[Examples], Tensor],
) -> Curve:
    """Fit `scores` [B, K] to the column `label`, and keep the most accurate epoch."""
    return fit(
        kit,
        net,
        training,
        description,
        examples,
        validation,
        loss=lambda batch: nn.functional.cross_entropy(scores(batch), batch["label"]),
        score=lambda batch: (scores(batch).argmax(dim=1) == batch["label"]).float(),
        measure="accuracy",
    )


def human_examples(kit: "Kit", split: str, domain: str | None = None) -> Callable[[int], Examples]:
    """A function from an epoch to the split's examples, with the candidates in a new order."""
    bench = kit.workbench
    rounds = bench.dataset.split(split, domain)
    tokens = bench.tokens(bench.dataset.utterances[rounds.ids])
    previous = bench.tokens(rounds.previous)

    def examples(epoch: int) -> Examples:
        dealt = deal(rounds, derive_seed(kit.seed, "training"), epoch)
        return {
            "images": bench.tensor(dealt.images),
            "label": bench.tensor(dealt.target),
            "tokens": tokens,
            "previous": previous,
            "length": (tokens != PAD).sum(dim=1),
        }

    return examples


def _shuffled_batches(examples: Examples, size: int) -> Iterator[Examples]:
    lengths = examples["length"].cpu()
    batches: list[Tensor] = []
    for pool in torch.randperm(len(lengths)).split(size * _BATCHES_SORTED_TOGETHER):
        batches.extend(pool[lengths[pool].argsort(stable=True)].split(size))
    for index in torch.randperm(len(batches)).tolist():
        yield _rows(examples, batches[index])


def _rows(examples: Examples, rows: Tensor) -> Examples:
    return {name: column[rows] for name, column in examples.items()}
