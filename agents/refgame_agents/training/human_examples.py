"""People's utterances as training examples."""

from collections.abc import Callable

from refgame_agents.training.fit import Examples
from refgame_agents.workbench import Workbench
from refgame_env.game.randomness import derive_seed
from refgame_env.game.vocabulary import PAD
from refgame_env.rules import deal


def human_examples(
    bench: Workbench, split: str, domain: str | None = None
) -> Callable[[int], Examples]:
    """A function from an epoch to the split's examples, with the candidates in a new order."""
    rounds = bench.dataset.split(split, domain)
    tokens = bench.tokens(bench.dataset.utterances[rounds.ids])
    previous = bench.tokens(rounds.previous)

    def examples(epoch: int) -> Examples:
        dealt = deal(rounds, derive_seed(bench.seed, "training"), epoch)
        return {
            "images": bench.tensor(dealt.images),
            "label": bench.tensor(dealt.target),
            "tokens": tokens,
            "previous": previous,
            "length": (tokens != PAD).sum(dim=1),
        }

    return examples
