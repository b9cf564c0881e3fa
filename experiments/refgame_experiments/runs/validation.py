"""Whether a listener understands people at all. If not, no speaker's score with it means much."""

from typing import TYPE_CHECKING, Any

import numpy as np

from refgame_env import rules
from refgame_env.game.randomness import derive
from refgame_env.support.cache import Arrays, cached

if TYPE_CHECKING:
    from refgame_agents import Listener, Zoo
    from refgame_agents.loading.loader import AgentSpec

_ROUNDS = 300
_NEAR_CHANCE = 0.2
"""The share of the way from chance to perfect that a listener must have come."""


def validate_listeners(zoo: "Zoo", listener: "AgentSpec[Listener]") -> list[dict[str, Any]]:
    """Each listener's accuracy on people's utterances, in validation rounds of its own domain."""
    domains = zoo.dataset.domains if listener.has_domain else [None]
    return [row for domain in domains if (row := _validate(zoo, listener, domain))]


def _validate(
    zoo: "Zoo", listener: "AgentSpec[Listener]", domain: str | None
) -> dict[str, Any] | None:
    dataset, audience = zoo.dataset, zoo.audience(zoo.listener_spec(listener, domain))
    rounds = dataset.split("val", domain)
    if not len(rounds):
        return None
    rounds = rules.deal(rounds[derive("validation", rounds.ids).argsort()[:_ROUNDS]], zoo.seed)

    def ask() -> Arrays:
        return {"choices": audience.choose(rounds, dataset.utterances[rounds.ids].tolist())}

    key = audience.key and zoo.key(__name__, audience.key)
    share = float(np.mean(cached("validation", key, ask)["choices"] == rounds.target))
    chance = 1 / dataset.candidate_count
    return {
        "seed": zoo.seed,
        "listener": audience.name,
        "rounds": len(rounds),
        "accuracy": 100 * share,
        "near_chance": share < chance + _NEAR_CHANCE * (1 - chance),
    }
