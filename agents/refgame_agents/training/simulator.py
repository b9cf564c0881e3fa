"""Training a simulator to predict a listener's choices on the speaker's own utterances."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from msgspec.structs import replace
from torch import Tensor
from torch.nn.functional import cross_entropy, pad

from refgame_agents.models.fit_simulator import FitSimulatorNet
from refgame_agents.models.listener import ListenerNet
from refgame_agents.models.simulator import AnySimulatorNet, SimulatorNet
from refgame_agents.settings import Training
from refgame_agents.training.captioner import PretrainedLanguageModel
from refgame_agents.training.fit import Examples, fit, fit_chooser
from refgame_agents.training.stages import Curve, stage_key
from refgame_env.game.randomness import derive, derive_seed
from refgame_env.game.rounds import Rounds
from refgame_env.game.vocabulary import PAD
from refgame_env.rules import deal
from refgame_env.support.cache import cached
from refgame_env.support.errors import RefgameError
from refgame_env.support.progress import progress

if TYPE_CHECKING:
    from refgame_agents.kit import SpeakerKit

_BATCH = 2048
_SHARE_TO_VALIDATE = 0.15
_FIT_BATCHES = 32


def trained_simulator(kit: "SpeakerKit", text_only: bool) -> AnySimulatorNet:
    """It asks once about each training and validation round, or as many as the budget allows."""
    bench, settings = kit.workbench, kit.settings
    is_two_stream = not text_only and settings.language_model == "lstm"
    size = settings.simulator if is_two_stream else settings.text_simulator

    def make() -> AnySimulatorNet:
        if isinstance(model := kit.language_model, PretrainedLanguageModel):
            return FitSimulatorNet(model.net, bench.tensor(model.counts_by_domain), text_only)
        if text_only:
            return ListenerNet(*bench.shape, settings.text_simulator)
        h0 = model.encode(kit.view(bench.dataset.rounds[0])).h0
        return SimulatorNet(*bench.shape, h0.shape[1], settings.simulator)

    def train(net: AnySimulatorNet) -> Curve:
        features = kit.language_model.features

        def scores(batch: Examples) -> Tensor:
            h0 = () if text_only else (batch["h0"],)
            return net(net.look(features, batch["images"]), batch["tokens"], *h0)

        training, validation = (_observe(kit, rounds) for rounds in _practice_rounds(kit))
        # Fewer choices get more epochs: a small budget should cost data, and not updates too.
        share = len(training["label"]) / len(bench.dataset.split("train"))
        schedule = replace(size, epochs=math.ceil(size.epochs / math.sqrt(share)))
        description = f"the {kit.audience or 'general'} {'text ' * text_only}simulator"
        if isinstance(net, FitSimulatorNet):
            return _fit_words(kit, net, size, description, training, validation, scores)
        return fit_chooser(kit, net, schedule, description, lambda _: training, validation, scores)

    return kit.trained("text-simulator" if text_only else "simulator", __name__, size, make, train)


def _fit_words(
    kit: "SpeakerKit",
    net: FitSimulatorNet,
    size: Training,
    description: str,
    training: Examples,
    validation: Examples,
    scores: Callable[[Examples], Tensor],
) -> Curve:
    """As many updates for any budget, judged by likelihood: its accuracy hardly moves."""

    def log_likelihood(batch: Examples) -> Tensor:
        return -cross_entropy(scores(batch), batch["label"], reduction="none")

    def loss(batch: Examples) -> Tensor:
        return -log_likelihood(batch).mean()

    size = replace(size, batch_size=math.ceil(len(training["label"]) / _FIT_BATCHES))
    return fit(kit, net, size, description, lambda _: training, validation, loss, log_likelihood)


def _practice_rounds(kit: "SpeakerKit") -> list[Rounds]:
    """The rounds to train on, and those to choose the epoch on."""
    splits = [kit.workbench.dataset.split(name) for name in ("train", "val")]
    if (budget := kit.settings.choices) is not None and budget < sum(map(len, splits)):
        if budget < 2:
            raise RefgameError("a simulator needs at least 2 choices")
        to_validate = max(math.ceil(_SHARE_TO_VALIDATE * budget), budget - len(splits[0]))
        to_validate = min(to_validate, len(splits[1]))
        splits = [
            rounds[derive(kit.seed, "budget", rounds.ids).argsort()[:count]]
            for rounds, count in zip(splits, (budget - to_validate, to_validate), strict=True)
        ]
    return [deal(rounds, derive_seed(kit.seed, "practice")) for rounds in splits]


def _observe(kit: "SpeakerKit", rounds: Rounds) -> Examples:
    """What the language model says in each round, and what the listener then chooses."""
    bench, model = kit.workbench, kit.language_model

    def speak() -> dict[str, Any]:
        tokens, h0, texts = [], [], []
        with progress(
            f"seed {kit.seed}: describing {len(rounds):,} rounds", len(rounds)
        ) as advance:
            for view in kit.view(rounds).batches(_BATCH):
                plan = model.encode(view)
                said = model.sample(plan, view.rounds.keys)
                tokens.append(pad(said, (0, model.max_tokens - said.shape[1])))
                h0.append(plan.h0.float())
                texts += model.texts(said)
                advance(len(view))
        arrays = {"tokens": torch.cat(tokens).cpu().numpy(), "h0": torch.cat(h0).cpu().numpy()}
        return arrays | {"texts": texts}

    key = stage_key(kit, __name__, kit.language_model_key, rounds.ids.tolist())
    said = cached("practice", key, speak)  # the same for every listener
    tokens = bench.tensor(said["tokens"])
    choices = bench.tensor(kit.ask(rounds, said["texts"]))
    examples = {
        "images": bench.tensor(rounds.images),
        "tokens": tokens,
        "h0": bench.tensor(said["h0"]),
        "label": choices,
        "length": (tokens != PAD).sum(dim=1),
    }
    return {name: column[choices >= 0] for name, column in examples.items()}  # a listener can fail
