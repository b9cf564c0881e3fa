"""One speaker against each of a seed's listeners: the benchmark's unit of work and of caching."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from time import perf_counter
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from refgame_env import rules
from refgame_env.data.dataset import Dataset
from refgame_env.game.players import AgentError, Recorded, learns, tell
from refgame_env.game.randomness import derive
from refgame_env.game.rounds import Rounds
from refgame_env.game.schedule import games_of
from refgame_env.game.utterances import NO_CHOICE
from refgame_env.support.cache import Arrays, cached
from refgame_env.support.fingerprints import digest
from refgame_env.support.progress import note, printable, progress
from refgame_experiments.runs.records import to_records

if TYPE_CHECKING:
    from refgame_agents import Listener, Speaker, Zoo
    from refgame_agents.loading.loader import Recipe

ROUNDS_WITH_H0 = 500


@dataclass(frozen=True)
class Match:
    seed: int
    speaker: str
    lines: bytes
    """Its part of `rounds.jsonl`."""
    h0: Arrays
    """For a sample of rounds, columns `line`, `step` and `h0`, with a row per monitoring step."""
    facts: dict[str, Any]


def play_match(
    zoo: "Zoo",
    speaker: "Recipe[Speaker]",
    listener: "Recipe[Listener]",
    rounds: Rounds,
    recall: bool = True,
) -> Match:
    """Play dealt rounds, unless the cache holds the result. `recall` is `Game`'s."""
    key = None
    if speaker.key and listener.key:
        agents = speaker.name, speaker.key, listener.name, listener.key
        played = digest([c.tolist() for c in vars(rounds).values() if c is not None], recall)
        key = zoo.workbench.key(__name__, agents, played, zoo.settings, zoo.kit_key)
    arrays = dict(cached("match", key, lambda: _play(zoo, speaker, listener, rounds, recall)))
    lines, facts = arrays.pop("lines").tobytes(), msgspec.json.decode(arrays.pop("facts").tobytes())
    if failures := facts["failures"]:
        note(f"seed {zoo.seed}: {speaker.name} with {listener.name}: {failures}")
    return Match(zoo.seed, speaker.name, lines, arrays, facts)


def order_played(rounds: Rounds, speaker: type, listener: type) -> Rounds:
    """Dealt rounds in the order of one listener's lines."""
    if rounds.game is not None:
        return rounds[np.concatenate(games_of(rounds))]
    if learns(speaker) or learns(listener):  # shuffled, as a split is stored domain by domain
        return rounds[derive(rounds.keys, "order").argsort()]
    return rounds


def _play(
    zoo: "Zoo",
    recipe: "Recipe[Speaker]",
    listener_recipe: "Recipe[Listener]",
    rounds: Rounds,
    recall: bool,
) -> Arrays:
    dataset, encoder = zoo.dataset, msgspec.json.Encoder()
    rounds = order_played(rounds, recipe.cls, listener_recipe.cls)
    domains = dataset.domains if listener_recipe.cls.has_domain else [None]
    names = {"speaker": recipe.name, "listener": listener_recipe.name}
    transcripts: list[rules.Transcript] = []
    lines, choices_seen, seconds = [], Counter[str](), 0.0
    said_to_all: Recorded | None = None

    for domain in domains:
        listener = zoo.build_listener(listener_recipe, domain)
        kit = zoo.speaker_kit(recipe, listener_recipe, domain)
        speaker = recipe.build(kit)
        name, started = domain or listener_recipe.name, perf_counter()
        with (
            progress(f"seed {zoo.seed}: {recipe.name} speaks to {name}", len(rounds)) as advance,
            _naming(names, dataset),
        ):
            tell("speaker", speaker, "reset")
            tell("listener", listener, "reset")
            played = rules.play(
                said_to_all or speaker, listener, dataset.gallery, rounds, recall, advance
            )
            tell("listener", listener, "reset")  # the zoo has just one, which others will ask
        transcripts.append(played)
        lines.append(encoder.encode_lines(to_records(dataset, zoo.seed, recipe.name, name, played)))
        seconds += perf_counter() - started
        choices_seen += kit.choices_seen
        if learns(speaker):
            choices_seen["playing"] += int(np.count_nonzero(played.choices != NO_CHOICE))
        # A repeatable speaker that never looked at its audience would say the same to the next.
        elif recipe.key and not kit.audience_consulted and rounds.game is None:
            said_to_all = Recorded(rounds, played.utterances)

    facts = {
        "choices_seen": {split: count / len(domains) for split, count in choices_seen.items()},
        "playing_seconds": seconds,
        "failures": _describe_failures(dataset, transcripts),
    }
    return _sample_h0(transcripts) | {
        "lines": np.frombuffer(b"".join(lines), np.uint8),
        "facts": np.frombuffer(encoder.encode(facts), np.uint8),
    }


@contextmanager
def _naming(names: dict[str, str], dataset: Dataset) -> Iterator[None]:
    """Have a crash name the agent and the round as the run's files do."""
    try:
        yield
    except AgentError as error:
        error.name = names[error.role]
        error.rounds = dataset.round_names[np.array(error.rounds, int)].tolist()
        raise


def _describe_failures(dataset: Dataset, transcripts: Sequence[rules.Transcript]) -> str | None:
    failures = [
        (played.rounds.ids[row], error)
        for played in transcripts
        for row, error in enumerate(played.errors or ())
        if error
    ]
    if not failures:
        return None
    (row, error), total = failures[0], sum(len(played.rounds) for played in transcripts)
    return (
        f"{len(failures):,} of {total:,} rounds failed and are lost. "
        f"The first is {dataset.round_names[row]} ({printable(error)})"
    )


def _sample_h0(transcripts: Sequence[rules.Transcript]) -> Arrays:
    rounds = transcripts[0].rounds
    rows = np.sort(derive("h0", rounds.ids).argsort()[:ROUNDS_WITH_H0]).tolist()
    steps = [
        (place * len(rounds) + row, step, h0.astype(np.float32))
        for place, played in enumerate(transcripts)
        if (traces := played.utterances.traces)
        for row in rows
        for step, h0 in enumerate(traces[row].h0)
    ]
    return {name: np.array([s[i] for s in steps]) for i, name in enumerate(("line", "step", "h0"))}
