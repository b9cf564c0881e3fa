"""Whether a listener understands people at all. If not, no speaker's score with it means much."""

from typing import Any

import numpy as np

from refgame_agents import Listener, Zoo
from refgame_agents.loading.loader import AgentSpec, ListenerSpec
from refgame_env import rules
from refgame_env.game.randomness import derive
from refgame_env.support.cache import cached
from refgame_experiments.runs.flags import is_near_chance

_ROUNDS = 300


def validate_listeners(zoo: Zoo, listener: AgentSpec[Listener], split: str) -> list[dict[str, Any]]:
    """Each listener's accuracy on people's utterances, in a split's rounds of its own domain."""
    if split not in zoo.dataset.splits or listener.is_costly:
        return []
    domains = zoo.dataset.domains if listener.has_domain else [None]
    specs = (zoo.listener_spec(listener, domain) for domain in domains)
    return [row for spec in specs if (row := _validate(zoo, spec, split))]


def _validate(zoo: Zoo, spec: ListenerSpec, split: str) -> dict[str, Any] | None:
    dataset, audience = zoo.dataset, zoo.audience(spec)
    rounds = dataset.split(split, spec.domain)
    if not len(rounds):
        return None
    rounds = rules.deal(rounds[derive("validation", rounds.ids).argsort()[:_ROUNDS]], zoo.seed)
    texts = dataset.utterances[rounds.ids].tolist()
    key = audience.key and zoo.key(__name__, audience.key, split)
    choices = cached("validation", key, lambda: audience.choose(rounds, texts))
    accuracy = 100 * float(np.mean(choices == rounds.target))
    return {
        "seed": zoo.seed,
        "listener": spec.domain or spec.agent.name,
        "rounds": len(rounds),
        "accuracy": accuracy,
        "near_chance": is_near_chance(accuracy, dataset.candidate_count),
    }
