"""Training the speaker's language model on the utterances of all domains."""

from functools import partial

from torch import Tensor
from torch.nn.functional import embedding

from refgame_agents.models.layers import trim
from refgame_agents.models.speaker import SpeakerNet, with_end
from refgame_agents.training.fit import Examples, fit
from refgame_agents.training.human_examples import human_examples
from refgame_agents.workbench import Workbench
from refgame_env.game.vocabulary import PAD
from refgame_env.support.cache import cached


def speaker_key(bench: Workbench) -> str:
    return bench.key(__name__, bench.settings.speaker)


def trained_speaker(bench: Workbench) -> SpeakerNet:
    make = partial(SpeakerNet, *bench.shape, bench.settings.speaker)
    store = partial(cached, "speaker", speaker_key(bench))
    return bench.trained("speaker", store, make, partial(_train, bench))


def _train(bench: Workbench, net: SpeakerNet) -> None:
    train, validation = human_examples(bench, "train"), human_examples(bench, "val")(0)
    # One divisor for all batches: each batch's own would favour those of short utterances.
    mean_length = float(train(0)["length"].float().mean()) + 1

    def examples(epoch: int) -> Examples:
        columns = train(epoch)
        longer = columns["length"].maximum((columns["previous"] != PAD).sum(dim=1))
        return columns | {"length": longer}

    def log_likelihood(batch: Examples) -> Tensor:
        plan = net.encode(
            embedding(batch["images"], bench.features), batch["label"], batch["previous"]
        )
        return net.log_probs(plan, with_end(trim(batch["tokens"]))).sum(dim=1) / mean_length

    fit(
        bench,
        net,
        bench.settings.speaker,
        "the speaker",
        examples,
        validation,
        loss=lambda batch: -log_likelihood(batch).mean(),
        merit=log_likelihood,
    )
