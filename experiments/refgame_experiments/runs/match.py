"""One speaker against each of a seed's listeners: the benchmark's unit of work and of caching."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from time import perf_counter
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from refgame_env import rules
from refgame_env.game.randomness import derive
from refgame_env.game.rounds import Rounds
from refgame_env.game.utterances import Utterances
from refgame_env.game.views import SpeakerView
from refgame_env.support.cache import Arrays, cached
from refgame_env.support.fingerprints import digest
from refgame_env.support.progress import progress
from refgame_experiments.runs.records import to_records

if TYPE_CHECKING:
    from refgame_agents import Listener, Speaker, Zoo
    from refgame_agents.loading.loader import Recipe

BATCH = 1024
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
    zoo: "Zoo", speaker: "Recipe[Speaker]", listener: "Recipe[Listener]", rounds: Rounds
) -> Match:
    """Play dealt rounds, unless the cache holds the result."""
    key = None
    if speaker.key and listener.key:
        agents = speaker.name, speaker.key, listener.name, listener.key
        played = digest(rounds.ids.tolist(), rounds.previous.tolist())
        key = zoo.workbench.key(__name__, agents, played, zoo.settings, zoo.kit_key)
    arrays = dict(cached("match", key, lambda: _play(zoo, speaker, listener, rounds)))
    lines, facts = arrays.pop("lines").tobytes(), msgspec.json.decode(arrays.pop("facts").tobytes())
    return Match(zoo.seed, speaker.name, lines, arrays, facts)


def _play(
    zoo: "Zoo", recipe: "Recipe[Speaker]", listener_recipe: "Recipe[Listener]", rounds: Rounds
) -> Arrays:
    gallery, encoder = zoo.dataset.gallery, msgspec.json.Encoder()
    domains = zoo.dataset.domains if listener_recipe.cls.has_domain else [None]
    with_h0 = set(rounds.ids[derive("h0", rounds.ids).argsort()[:ROUNDS_WITH_H0]].tolist())
    lines: list[bytes] = []
    h0_columns: dict[str, list[Any]] = {"line": [], "step": [], "h0": []}
    choices_seen, seconds = [], []
    said_to_all: list[Utterances] = []

    for domain in domains:
        listener = zoo.build_listener(listener_recipe, domain)
        kit = zoo.speaker_kit(recipe, listener_recipe, domain)
        speaker = recipe.build(kit)
        speaker.reset()
        learns = speaker.learns_while_playing()
        name, started, said = domain or listener_recipe.name, perf_counter(), []
        with progress(f"seed {zoo.seed}: {recipe.name} speaks to {name}", len(rounds)) as advance:
            for index, batch in enumerate(_batches(rounds, learns)):
                utterances = (
                    said_to_all[index] if said_to_all else rules.speak(speaker, gallery, batch)
                )
                said.append(utterances)
                scores = rules.listen(listener, gallery, batch.images, utterances)
                transcript = rules.Transcript(batch, utterances, scores)
                if learns:
                    speaker.observe(
                        SpeakerView(gallery, batch.copy()), utterances, transcript.choices
                    )
                    kit.choices_seen["playing"] += len(batch)
                for row, trace in enumerate(utterances.traces or []):
                    if batch.ids[row] in with_h0:
                        h0_columns["line"] += [len(lines) + row] * len(trace.h0)
                        h0_columns["step"] += range(len(trace.h0))
                        h0_columns["h0"] += list(trace.h0.astype(np.float32))
                records = to_records(zoo.dataset, zoo.seed, recipe.name, name, transcript)
                lines += (encoder.encode(record) + b"\n" for record in records)
                advance(len(batch))
        choices_seen.append(kit.choices_seen)
        seconds.append(perf_counter() - started)
        # A repeatable speaker that never looked at its audience would say the same to the next.
        if recipe.key and not learns and not kit.audience_consulted:
            said_to_all = said

    total: Counter[str] = sum(choices_seen, Counter())
    facts = {
        "choices_seen": {split: count / len(domains) for split, count in total.items()},
        "playing_seconds": sum(seconds),
    }
    return {name: np.array(column) for name, column in h0_columns.items()} | {
        "lines": np.frombuffer(b"".join(lines), np.uint8),
        "facts": np.frombuffer(encoder.encode(facts), np.uint8),
    }


def _batches(rounds: Rounds, one_at_a_time: bool) -> Iterator[Rounds]:
    if one_at_a_time:  # shuffled, as a split is stored domain by domain
        return (rounds[row] for row in derive(rounds.keys, "order").argsort().tolist())
    return (rounds[start : start + BATCH] for start in range(0, len(rounds), BATCH))
