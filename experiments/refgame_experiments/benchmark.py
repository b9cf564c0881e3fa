"""The benchmark: train what is lacking, play every speaker against every listener, save it all."""

from collections import defaultdict
from dataclasses import asdict, replace
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from refgame_agents import Kit, Listener, Speaker, Zoo
from refgame_agents.loading.loader import AgentSpec, load
from refgame_env import rules
from refgame_env.data import dataset_folder
from refgame_env.data.dataset import Dataset
from refgame_env.game.randomness import derive
from refgame_env.game.rounds import Rounds
from refgame_env.game.schedule import limit_games
from refgame_env.support.errors import RefgameError, require_one_of
from refgame_env.support.progress import note
from refgame_experiments.commands.mistakes import exits_as_errors
from refgame_experiments.config import ANOTHER_SEED, Benchmark, check_config, named
from refgame_experiments.drift.judging import Judges
from refgame_experiments.drift.measures import measure_drift
from refgame_experiments.run import FORMAT, ROUND_COLUMNS, column_values, heard_by
from refgame_experiments.runs import transfer
from refgame_experiments.runs.files import Part, made_with, provenance, save_run, summary_of
from refgame_experiments.runs.flags import is_near_chance
from refgame_experiments.runs.folder import DRIFT, TRANSFER, prepare_folder
from refgame_experiments.runs.match import play_match
from refgame_experiments.runs.messages import peoples_games
from refgame_experiments.runs.records import Record, to_frame
from refgame_experiments.runs.summary import own_domain_accuracy, people_by_repetition
from refgame_experiments.runs.usage import usage_of
from refgame_experiments.runs.validation import validate_listeners

MOST_VALUES = 100
"""In the rounds played, of the column that results are broken down by."""


class Players(NamedTuple):
    speakers: list[AgentSpec[Speaker]]
    """Each has its label as its name."""
    listener: AgentSpec[Listener]
    transfer: list[AgentSpec[Listener]] | None
    """None for the default."""

    @property
    def all(self) -> list[AgentSpec[Any]]:
        return [*self.speakers, self.listener, *(self.transfer or ())]

    def transfer_in(self, seed: int) -> dict[str, AgentSpec[Listener]]:
        """By what the summary calls them."""
        if self.transfer is None:
            default = transfer.from_another_seed(self.listener, seed)
            return {ANOTHER_SEED: default} if default else {}
        return {listener.name: listener for listener in self.transfer}


@exits_as_errors()
def run_benchmark(config: Benchmark, out: Path | str) -> dict[str, Any]:
    """Write a run into the folder `out`, and return what its `results.json` holds."""
    started, out = perf_counter(), Path(out).expanduser()
    zoo, config = set_up(config)
    dataset, players = zoo.dataset, load_players(config)
    rounds, has_domain = choose_rounds(dataset, config), players.listener.has_domain
    prepare_folder(out)
    for sentence in dataset.notes:
        note(sentence)

    judges = None
    if config.drift:
        judges = Judges(Kit(zoo), config.clip_model, config.clip_rounds, config.seeds)
    parts: list[Part] = []
    listed: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for seed in config.seed_range:
        zoo = Zoo(dataset, seed, config.preset, config.device, config.settings)
        own, rows = _play_seed(zoo, config, players, rules.deal(rounds, seed), judges)
        parts += own
        for name, found in rows.items():
            listed[name] += ({"seed": seed} | row for row in found)

    matches = listed.pop("matches")
    results = {
        "format": FORMAT,
        "benchmark": msgspec.to_builtins(asdict(config)),
        "settings": msgspec.to_builtins(zoo.settings),
        **provenance(zoo.workbench, "torchvision", "timm", "stable-baselines3"),
        **made_with(matches, listed["stages"]),
        "data_hashes": dict(dataset.fingerprints),
        "data_notes": list(dataset.notes),
        "rounds": len(rounds),
        "targets": len(set(rounds.target_image.tolist())),
        "candidates": dataset.candidate_count,
        "listener_has_domain": has_domain,
        "timings": {"seconds": perf_counter() - started, "matches": matches},
        "usage": usage_of(parts),
        "summary": summary_of(parts, has_domain, config.by),
        **listed,
    }
    if rounds.game is not None and config.repetitions is None:
        results["people"] = people_by_repetition(peoples_games(dataset, rounds))
    save_run(parts, results, out)
    return results


def set_up(config: Benchmark) -> tuple[Zoo, Benchmark]:
    """The zoo of seed 0, and `config` as `check_against` completes it. Nothing trains yet."""
    check_config(config)
    load_players(config)  # a wrong name should not wait for a download
    zoo = Zoo(config.dataset, 0, config.preset, config.device, config.settings)
    return zoo, check_against(zoo.dataset, config)


def load_players(config: Benchmark) -> Players:
    speakers = named(config.speakers)
    names = config.transfer and [name for name in config.transfer if name != "none"]
    return Players(
        [replace(load(Speaker, name), name=label) for label, name in speakers.items()],
        load(Listener, config.listener or Dataset.default_listener),
        None if names is None else [load(Listener, name) for name in names],
    )


def check_against(dataset: Dataset, config: Benchmark) -> Benchmark:
    """Refuse what cannot play this dataset, and fill in what `config` leaves to it."""
    config = replace(
        config,
        dataset=str(dataset_folder(config.dataset) or config.dataset),
        split=dataset.split_name(config.split),
        listener=config.listener or _default_listener(dataset, config),
    )
    players = load_players(config)
    for speaker in players.speakers:
        speaker.check_pairing(dataset.gallery, players.listener.has_domain)
    for listener in players.listener, *(players.transfer or ()):
        listener.check_pairing(dataset.gallery, listener.has_domain)
    rounds = choose_rounds(dataset, config)
    if config.by:
        _check_column(config.by, dataset, rounds)
    return config


def _default_listener(dataset: Dataset, config: Benchmark) -> str:
    """In recorded games with new photos, `adaptive` would see through the speakers' own model."""
    is_replay = set(named(config.speakers).values()) == {"human"}
    if dataset.default_listener == "adaptive" and dataset.tests_on_new_photos and not is_replay:
        return "adaptive[base=clip]"
    return dataset.default_listener


def choose_rounds(dataset: Dataset, config: Benchmark) -> Rounds:
    """The split, or `limit` rounds of it drawn evenly over the domains, whatever the seed.

    Of games, the limit takes whole ones.
    """
    rounds = dataset.split(dataset.split_name(config.split))
    if config.repetitions is not None:
        rounds = rules.repeat(rounds, config.repetitions, config.limit)
    elif config.limit is not None and rounds.game is not None:
        rounds = limit_games(rounds, config.limit)
    elif config.limit is not None:
        turn = np.empty(len(rounds), np.int64)
        for domain in range(len(dataset.domains)):
            inside = rounds.domain == domain
            turn[inside] = derive("limit", rounds.ids[inside]).argsort().argsort()
        rounds = rounds[np.sort(turn.argsort(stable=True)[: config.limit])]
    if config.swap_after is not None:
        if rounds.repetition is not None and config.swap_after >= (last := rounds.repetition.max()):
            raise RefgameError(f"--swap-after must be less than the games' last repetition, {last}")
        rounds = rules.swap_partner(rounds, config.swap_after)
    return rounds.without_previous() if config.previous == "none" else rounds


def _check_column(name: str, dataset: Dataset, rounds: Rounds) -> None:
    own = [column for column in ROUND_COLUMNS if getattr(rounds, column) is not None]
    require_one_of("column", name, dict.fromkeys([*dataset.columns, *own]))
    if name not in own and (count := len(set(dataset.columns[name][rounds.ids]))) > MOST_VALUES:
        raise RefgameError(f"--by takes up to {MOST_VALUES} values, and {name} has {count:,}")


def _play_seed(
    zoo: Zoo, config: Benchmark, players: Players, rounds: Rounds, judges: Judges | None
) -> tuple[list[Part], dict[str, list[dict[str, Any]]]]:
    """A part for each speaker, and this seed's rows of the lists in `results.json`."""
    parts, matches, listener = [], [], players.listener
    stages: dict[str, Any] = {}
    for speaker in players.speakers:
        part, timing, behind = _play_speaker(zoo, config, players, speaker, rounds, judges)
        parts.append(part)
        matches.append(timing)
        stages |= behind

    # People's utterances in the same split show whose fault a score near chance is.
    scores = (own_domain_accuracy(part.rounds, listener.has_domain) for part in parts)
    candidates = zoo.dataset.candidate_count
    is_in_doubt = any(s is not None and is_near_chance(s, candidates) for s in scores)
    return parts, {
        "matches": matches,
        "validation": validate_listeners(zoo, listener, "val"),
        "control": validate_listeners(zoo, listener, str(config.split)) if is_in_doubt else [],
        "within_reach": [
            {"listener": other.name}
            for other in players.transfer or ()
            if transfer.is_within_reach(zoo, other, listener)
        ],
        "stages": [{"name": name} | stages[name] for name in sorted(stages)],
    }


def _play_speaker(
    zoo: Zoo,
    config: Benchmark,
    players: Players,
    speaker: AgentSpec[Speaker],
    rounds: Rounds,
    judges: Judges | None,
) -> tuple[Part, dict[str, Any], dict[str, Any]]:
    """One match, heard by any transfer listeners and judges; its timing; the training behind it."""
    began = perf_counter()
    match = play_match(zoo, speaker, players.listener, rounds, recall=config.previous != "none")
    timing = {"speaker": speaker.name, "seconds": perf_counter() - began}
    timing |= {name: match.facts[name] for name in ("playing_seconds", "device")}
    records = msgspec.json.Decoder(Record).decode_lines(match.lines)
    frame, stages = to_frame(records), dict(match.facts["stages"])
    if config.by:
        frame["by"] = column_values(frame, config.by, zoo.dataset)
    facts = {"oracle": bool(speaker.cls.oracle), "choices_seen": match.facts["choices_seen"]}

    verdicts: dict[str, list[dict[str, Any]]] = defaultdict(list)
    others, targets = {}, [record.target for record in records]
    for name, listener in players.transfer_in(zoo.seed).items():
        heard = transfer.hear_match(zoo, listener, speaker, players.listener, rounds, records)
        others[name] = heard_by(frame, targets, heard.lines)
        verdicts[TRANSFER] += heard.lines
        stages |= heard.stages
    if judges:
        judged = judges.judge(match, 0)
        verdicts[DRIFT] = msgspec.to_builtins(judged)
        facts["drift"] = measure_drift(zoo.dataset, records, judged).get(speaker.name, {})

    has_h0 = len(match.h0["line"])
    h0 = {f"{zoo.seed}/{speaker.name}/{name}": a for name, a in match.h0.items() if has_h0}
    return Part(match.lines, frame, others, h0, verdicts, {speaker.name: facts}), timing, stages
