"""The paper's language model, trained on the utterances of all domains."""

from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.functional import embedding, pad

from refgame_agents.language_model import LanguageModel
from refgame_agents.models.decoding import Decoder
from refgame_agents.models.layers import in_order_of_length, trim
from refgame_agents.models.speaker import LstmPlan, SpeakerNet, with_end
from refgame_agents.models.stepwise import FrozenDecoder
from refgame_agents.training.fit import Examples, fit, human_examples
from refgame_agents.training.stages import Curve, load_or_train, stage_key
from refgame_env.game.views import SpeakerView
from refgame_env.game.vocabulary import PAD

if TYPE_CHECKING:
    from refgame_agents.kit import Kit


class LstmLanguageModel(LanguageModel):
    net: SpeakerNet

    def encode(self, view: SpeakerView) -> LstmPlan:
        previous = trim(self.tokens(view.previous))

        def encode(previous_part: Tensor, images: Tensor, target: Tensor) -> LstmPlan:
            features = embedding(images, self.features).to(self.net.embed.weight.dtype)
            h0, memory, padding = self.net.encode(features, target, previous_part)
            short = previous.shape[1] - padding.shape[1]
            return LstmPlan(h0, pad(memory, (0, 0, 0, short)), pad(padding, (0, short), value=True))

        images, target = (torch.tensor(a, device=self.device) for a in (view.images, view.target))
        return LstmPlan(*in_order_of_length(encode, previous, images, target))

    def decoder(self, plan: LstmPlan, words: int | None = None) -> Decoder:
        is_learning = plan.h0.requires_grad or any(p.requires_grad for p in self.net.parameters())
        if words is None and is_learning:
            return self.net.start(plan)
        return FrozenDecoder(self.net, plan, words)

    def score(self, plan: LstmPlan, tokens: Tensor) -> Tensor:
        return self.net.log_probs(plan, with_end(trim(tokens))).sum(dim=1)


def lstm_key(kit: "Kit") -> str | None:
    return stage_key(kit, __name__, kit.settings.speaker)


def trained_lstm(kit: "Kit") -> LstmLanguageModel:
    size = kit.settings.speaker
    widths = size.embedding, size.hidden, size.attention
    make = partial(SpeakerNet, *kit.workbench.shape, *widths, size.dropout)
    net = load_or_train(kit, "speaker", lstm_key(kit), make, partial(_train, kit))
    return LstmLanguageModel(kit, net, kit.workbench.features)


def _train(kit: "Kit", net: SpeakerNet) -> Curve:
    train, validation = human_examples(kit, "train"), human_examples(kit, "val")(0)
    # One divisor for all batches: each batch's own would favour those of short utterances.
    mean_length = float(train(0)["length"].float().mean()) + 1

    def examples(epoch: int) -> Examples:
        columns = train(epoch)
        longer = columns["length"].maximum((columns["previous"] != PAD).sum(dim=1))
        return columns | {"length": longer}

    def log_likelihood(batch: Examples) -> Tensor:
        plan = net.encode(kit.workbench.look_up(batch["images"]), batch["label"], batch["previous"])
        return net.log_probs(plan, with_end(trim(batch["tokens"]))).sum(dim=1) / mean_length

    def loss(batch: Examples) -> Tensor:
        return -log_likelihood(batch).mean()

    size = kit.settings.speaker
    return fit(kit, net, size, "the speaker", examples, validation, loss, log_likelihood)
