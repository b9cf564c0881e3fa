"""Transfer: other listeners, which no speaker can ask, hear what was said in a match."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from refgame_agents import Listener, Speaker, Zoo
from refgame_agents.loading.loader import AgentSpec, ListenerSpec, load
from refgame_agents.loading.names import parse_name
from refgame_env import rules
from refgame_env.game.players import Recorded
from refgame_env.game.rounds import Rounds
from refgame_env.game.utterances import NO_CHOICE, Utterances
from refgame_env.support.cache import cached
from refgame_env.support.fingerprints import digest
from refgame_env.support.progress import progress
from refgame_experiments.runs.match import order_played
from refgame_experiments.runs.records import Record


class Heard(NamedTuple):
    lines: list[dict[str, Any]]
    """For `transfer.jsonl`, one for each of the match's."""
    stages: dict[str, Any]
    """The training behind the listeners."""


def from_another_seed(listener: AgentSpec[Listener], seed: int) -> AgentSpec[Listener] | None:
    """The default transfer listener, if the scored one is a built-in that differs between seeds.

    It is from the seed before, and for seed 0 from seed 1. So a run of several seeds has trained
    it anyway, and a seed's results are the same alone as beside others.
    """
    if not (listener.is_built_in and listener.depends_on_seed) or listener.is_costly:
        return None
    nearby = [*range(max(seed - 2, 0), seed)][::-1]
    other = next(n for n in (*nearby, seed + 1, seed + 2) if n != listener.seed)
    source, options = parse_name(listener.name)
    written = ",".join(f"{name}={value!r}" for name, value in (options | {"seed": other}).items())
    return load(Listener, f"{source}[{written}]")


def is_within_reach(zoo: Zoo, listener: AgentSpec[Listener], scored: AgentSpec[Listener]) -> bool:
    """Whether speakers can ask it after all: it is their own listener, or one that kits offer."""

    def identity(agent: AgentSpec[Listener]) -> object:
        seed = zoo.seed if agent.seed is None else agent.seed
        return agent.cls, agent.written_options, seed

    offered = scored, load(Listener, "general"), load(Listener, "domain")
    if listener.saved and listener.saved.description.seed == zoo.seed:  # it may be a copy of one
        return listener.cls in (agent.cls for agent in offered)
    return identity(listener) in map(identity, offered)


def hear_match(
    zoo: Zoo,
    listener: AgentSpec[Listener],
    speaker: AgentSpec[Speaker],
    scored: AgentSpec[Listener],
    rounds: Rounds,
    records: Sequence[Record],
) -> Heard:
    """`records` are those of the match that `speaker` and `scored` played on these dealt rounds."""
    rounds = order_played(rounds, speaker.cls, scored.cls)
    lines: dict[int, dict[str, Any]] = {}
    stages: dict[str, Any] = {}
    for spec, rows in _audiences(zoo, listener, scored, rounds):
        own, said = rounds[rows % len(rounds)], _utterances([records[row] for row in rows])
        audience = zoo.audience(spec)
        played = digest([c.tolist() for c in vars(own).values() if c is not None])
        key = audience.key and zoo.key(__name__, audience.key, played, said.texts, said.errors)
        label = f"seed {zoo.seed}: {listener.name} hears {speaker.name}"
        heard = cached("transfer", key, partial(_hear, zoo, spec, own, said, label))
        stages |= heard["stages"]
        for row, choice, error, replies in zip(
            rows.tolist(), heard["choices"], heard["errors"], heard["replies"], strict=True
        ):
            lines[row] = {"line": row, "listener": listener.name, "choice": choice}
            lines[row] |= {"error": error} if error else {}
            lines[row] |= {"replies": replies} if replies else {}
    return Heard([lines[row] for row in sorted(lines)], stages)


def _audiences(
    zoo: Zoo, listener: AgentSpec[Listener], scored: AgentSpec[Listener], rounds: Rounds
) -> Iterator[tuple[ListenerSpec, NDArray[np.int64]]]:
    """Who hears which lines: the one of the scored listener's domain, or else of the round's."""
    if not (scored.has_domain or listener.has_domain):
        yield zoo.listener_spec(listener), np.arange(len(rounds))
        return
    for place, domain in enumerate(zoo.dataset.domains):
        if scored.has_domain:
            yield zoo.listener_spec(listener, domain), place * len(rounds) + np.arange(len(rounds))
        elif len(rows := np.flatnonzero(rounds.domain == place)):
            yield zoo.listener_spec(listener, domain), rows


def _utterances(records: Sequence[Record]) -> Utterances:
    """A speaker's failure stands. Where only the scored listener failed, another may do better."""
    blamed = [(record.error or "").partition(": ") for record in records]
    errors = [why if who == "speaker" else None for who, _, why in blamed]
    return Utterances([record.utterance for record in records], errors=errors)


def _hear(
    zoo: Zoo, spec: ListenerSpec, rounds: Rounds, said: Utterances, label: str
) -> dict[str, Any]:
    listener, speaker = zoo.playing_listener(spec), Recorded(rounds, said)
    in_order = order_played(rounds, Recorded, spec.agent.cls)
    with progress(label + f" ({spec.domain})" * bool(spec.domain), len(rounds)) as advance:
        played = rules.play(speaker, listener, zoo.dataset.gallery, in_order, advance=advance)
    places = in_order.keys.argsort()[rounds.keys.argsort().argsort()].tolist()
    replies = played.listener_replies
    return {
        "replies": [msgspec.to_builtins(replies[place]) if replies else [] for place in places],
        "choices": [None if c == NO_CHOICE else c for c in played.choices[places].tolist()],
        "errors": [played.errors[place] if played.errors else None for place in places],
        "stages": zoo.audience(spec).stages,
    }
