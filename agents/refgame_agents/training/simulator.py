"""Training a simulator to predict a listener's choices on the speaker's own utterances."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding

from refgame_agents.models.language_model import LanguageModel
from refgame_agents.models.listener import ListenerNet
from refgame_agents.models.simulator import SimulatorNet
from refgame_agents.training.fit import Examples, fit_chooser
from refgame_agents.training.speaker import speaker_key
from refgame_agents.workbench import Workbench
from refgame_env.game.randomness import derive_seed
from refgame_env.game.views import SpeakerView
from refgame_env.game.vocabulary import PAD
from refgame_env.rules import Ask, deal
from refgame_env.support.cache import Arrays, cached
from refgame_env.support.progress import progress

_BATCH = 512


def make_simulator(bench: Workbench, text_only: bool) -> SimulatorNet | ListenerNet:
    settings = bench.settings
    if text_only:
        return ListenerNet(*bench.shape, settings.text_simulator)
    return SimulatorNet(*bench.shape, settings.speaker.hidden, settings.simulator)


def train_simulator(
    bench: Workbench, model: LanguageModel, ask: Ask, name: str, net: SimulatorNet | ListenerNet
) -> None:
    """Ask once about each training round, and once about each validation round."""
    text_only = isinstance(net, ListenerNet)

    def scores(batch: Examples) -> Tensor:
        h0 = () if text_only else (batch["h0"],)
        return net(net.look(embedding(batch["images"], bench.features)), batch["tokens"], *h0)

    train, validation = (_observed(bench, model, ask, split) for split in ("train", "val"))
    size = bench.settings.text_simulator if text_only else bench.settings.simulator
    description = f"the {name} {'text ' * text_only}simulator"
    fit_chooser(bench, net, size, description, lambda _: train, validation, scores)


def _observed(bench: Workbench, model: LanguageModel, ask: Ask, split: str) -> Examples:
    rounds = deal(bench.dataset.split(split), derive_seed(bench.seed, "practice"))

    def speak() -> Arrays:
        tokens, h0 = [], []
        with progress(f"seed {bench.seed}: describing the {split} rounds", len(rounds)) as advance:
            for view in SpeakerView(bench.dataset.gallery, rounds).batches(_BATCH):
                plan = model.encode(view)
                said = model.sample(plan, view.rounds.keys)
                tokens.append(
                    torch.nn.functional.pad(said, (0, bench.dataset.max_tokens - said.shape[1]))
                )
                h0.append(plan.h0.float())
                advance(len(view))
        return {"tokens": torch.cat(tokens).cpu().numpy(), "h0": torch.cat(h0).cpu().numpy()}

    settings = bench.settings
    key = bench.key(__name__, speaker_key(bench), settings.top_p, settings.precision, split)
    said = cached("practice", key, speak)
    tokens = bench.tensor(said["tokens"])
    return {
        "images": bench.tensor(rounds.images),
        "tokens": tokens,
        "h0": bench.tensor(said["h0"]),
        "label": bench.tensor(np.asarray(ask(rounds, model.texts(tokens)))),
        "length": (tokens != PAD).sum(dim=1),
    }
