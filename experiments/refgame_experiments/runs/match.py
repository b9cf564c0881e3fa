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
from refgame_env.game.players import AgentError, Recorded, learns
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
    from refgame_agents.loading.loader import AgentSpec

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
    speaker: "AgentSpec[Speaker]",
    listener: "AgentSpec[Listener]",
    rounds: Rounds,
    recall: bool = True,
) -> Match:
    """Play dealt rounds, unless the cache holds the result. `recall` is `Game`'s."""
    key = None
    if speaker.key and listener.key:
        agents = speaker.name, speaker.key, listener.name, listener.key, listener.seed
        played = digest([c.tolist() for c in vars(rounds).values() if c is not None], recall)
        key = zoo.key(__name__, agents, played, zoo.settings)
    match = cached("match", key, lambda: _play(zoo, speaker, listener, rounds, recall))
    if failures := match["facts"]["failures"]:
        note(f"seed {zoo.seed}: {speaker.name} with {listener.name}: {failures}")
    return Match(zoo.seed, speaker.name, **match)


def order_played(rounds: Rounds, speaker: type, listener: type) -> Rounds:
    """Dealt rounds in the order of one listener's lines."""
    if rounds.game is not None:
        return rounds[np.concatenate(games_of(rounds))]
    if learns(speaker) or learns(listener):  # shuffled, as a split is stored domain by domain
        return rounds[derive(rounds.keys, "order").argsort()]
    return rounds


def _play(
    zoo: "Zoo",
    speaker_spec: "AgentSpec[Speaker]",
    listener_spec: "AgentSpec[Listener]",
    rounds: Rounds,
    recall: bool,
) -> dict[str, Any]:
    dataset, encoder = zoo.dataset, msgspec.json.Encoder()
    rounds = order_played(rounds, speaker_spec.cls, listener_spec.cls)
    names = {"speaker": speaker_spec.name, "listener": listener_spec.name}
    transcripts: list[rules.Transcript] = []
    stages: dict[str, Any] = {}
    lines, choices_seen, seconds = [], [], 0.0
    said_to_all: Recorded | None = None

    for domain in dataset.domains if listener_spec.has_domain else [None]:
        faced = zoo.listener_spec(listener_spec, domain)
        name = domain or listener_spec.name
        with _naming(names, dataset):
            speaker = zoo.build_speaker(speaker_spec, listener_spec, domain)
            listener = zoo.playing_listener(faced)
            started, task = perf_counter(), f"seed {zoo.seed}: {speaker_spec.name} speaks to {name}"
            with progress(task, len(rounds)) as advance:
                played = rules.play(
                    said_to_all or speaker, listener, dataset.gallery, rounds, recall, advance
                )
        records = to_records(dataset, zoo.seed, speaker_spec.name, name, played)
        transcripts.append(played)
        lines.append(encoder.encode_lines(records))
        seconds += perf_counter() - started
        if learns(speaker) or (speaker.reads_history and rounds.game is not None):
            speaker.kit.choices_seen["playing"] += int(np.sum(played.choices != NO_CHOICE))
        elif (speaker_spec.saved or speaker.says_the_same_to_all()) and rounds.game is None:
            said_to_all = Recorded(rounds, played.utterances)
        choices_seen.append(speaker_spec.choices_seen_by(speaker))
        stages |= speaker.kit.stages | zoo.audience(faced).stages

    facts = {
        "choices_seen": _mean_counts(choices_seen),
        "playing_seconds": seconds,
        "failures": _describe_failures(dataset, transcripts),
        "device": str(zoo.device),
        "stages": stages,
    }
    return {"lines": b"".join(lines), "h0": _sample_h0(transcripts), "facts": facts}


def _mean_counts(counts: Sequence[Counter[str] | None]) -> dict[str, float] | None:
    if None in counts:
        return None
    total = sum(filter(None, counts), Counter[str]())
    return {split: count / len(counts) for split, count in total.items()}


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
