"""The one supervised training loop."""

import copy
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import OneCycleLR, ReduceLROnPlateau

from refgame_agents.workbench import Workbench
from refgame_env.support.errors import RefgameError
from refgame_env.support.progress import progress

if TYPE_CHECKING:
    from refgame_agents.settings import Training

Examples = dict[str, Tensor]
"""Columns of equal height. Batches are made of rows that are alike in the column `length`."""

_BATCHES_SORTED_TOGETHER = 16
_VALIDATION_BATCH = 512


def fit(
    bench: Workbench,
    net: nn.Module,
    training: "Training",
    description: str,
    examples: Callable[[int], Examples],
    validation: Examples,
    loss: Callable[[Examples], Tensor],
    merit: Callable[[Examples], Tensor],
) -> None:
    """Minimise `loss` on each epoch's examples, and keep the epoch of the best mean `merit`."""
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
    precision = torch.autocast(bench.device.type, torch.bfloat16, enabled=bench.trains_in_bfloat16)

    best_score, best_epoch, best_weights = -math.inf, 0, net.state_dict()
    with progress(f"seed {bench.seed}: training {description}", updates) as advance:
        for epoch in range(training.epochs):
            net.train()
            for batch in _shuffled_batches(examples(epoch), training.batch_size):
                with precision:
                    value = loss(batch)
                optimizer.zero_grad()
                value.backward()
                optimizer.step()
                if cycle:
                    cycle.step()
                advance(1)
            if not value.isfinite():
                raise RefgameError(f"training {description} diverged; lower its learning_rate")

            net.eval()
            with torch.no_grad(), precision:
                batches = validation["length"].argsort(stable=True).split(_VALIDATION_BATCH)
                score = float(torch.cat([merit(_rows(validation, b)) for b in batches]).mean())
            if plateau:
                plateau.step(score)
            if score >= best_score:
                best_score, best_epoch, best_weights = score, epoch, copy.deepcopy(net.state_dict())
            elif epoch - best_epoch >= training.patience:
                break
    net.load_state_dict(best_weights)


def fit_chooser(
    bench: Workbench,
    net: nn.Module,
    training: "Training",
    description: str,
    examples: Callable[[int], Examples],
    validation: Examples,
    scores: Callable[[Examples], Tensor],
) -> None:
    """Fit `scores` [B, K] to the column `label`, and keep the most accurate epoch."""
    fit(
        bench,
        net,
        training,
        description,
        examples,
        validation,
        loss=lambda batch: nn.functional.cross_entropy(scores(batch), batch["label"]),
        merit=lambda batch: (scores(batch).argmax(dim=1) == batch["label"]).float(),
    )


def _shuffled_batches(examples: Examples, size: int) -> Iterator[Examples]:
    lengths = examples["length"].cpu()
    batches: list[Tensor] = []
    for pool in torch.randperm(len(lengths)).split(size * _BATCHES_SORTED_TOGETHER):
        batches.extend(pool[lengths[pool].argsort(stable=True)].split(size))
    for index in torch.randperm(len(batches)).tolist():
        yield _rows(examples, batches[index])


def _rows(examples: Examples, rows: Tensor) -> Examples:
    return {name: column[rows] for name, column in examples.items()}
