"""The benchmark: train what is lacking, play every speaker against every listener, save it all."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

import msgspec
import numpy as np

from refgame_agents import Kit, Listener, Speaker, Zoo
from refgame_agents.loading.loader import load
from refgame_env import rules
from refgame_env.data import dataset_folder
from refgame_env.data.dataset import Dataset
from refgame_env.game.randomness import derive
from refgame_env.game.rounds import Rounds
from refgame_env.support.progress import note
from refgame_experiments.config import Benchmark, check_config
from refgame_experiments.drift.judging import Judges
from refgame_experiments.drift.measures import measure_drift
from refgame_experiments.pairing import check_pairing
from refgame_experiments.run import FORMAT
from refgame_experiments.runs.files import provenance, save_matches, save_results, with_lines_before
from refgame_experiments.runs.folder import DRIFT, prepare_folder, publishing
from refgame_experiments.runs.match import Match, play_match
from refgame_experiments.runs.records import ROUNDS, read_records, to_frame
from refgame_experiments.runs.summary import mean_counts, summarize
from refgame_experiments.runs.validation import validate_listeners


def run_benchmark(config: Benchmark, out: Path | str) -> dict[str, Any]:
    """Write a run into the folder `out`, and return what its `results.json` holds."""
    started, out = perf_counter(), Path(out).expanduser()
    check_config(config)
    speakers = [load(Speaker, name) for name in config.speakers]
    listener = load(Listener, config.listener)
    zoo = Zoo(config.dataset, 0, config.preset, config.device, config.overrides)
    dataset = zoo.dataset
    check_pairing(speakers, listener, dataset.gallery)
    config = dataclasses.replace(
        config,
        dataset=str(dataset_folder(config.dataset) or config.dataset),
        split=dataset.split_name(config.split),
    )
    rounds = choose_rounds(dataset, config)
    prepare_folder(out)
    for sentence in dataset.notes:
        note(sentence)

    judges = None
    if config.drift:
        judges = Judges(Kit(zoo), config.clip_model, config.clip_rounds, config.seeds)

    matches, timings, validation = [], [], []
    for seed in config.seed_range:
        zoo = Zoo(dataset, seed, config.preset, config.device, config.overrides)
        for speaker in speakers:
            began = perf_counter()
            matches.append(play_match(zoo, speaker, listener, rules.deal(rounds, seed)))
            timings.append(
                {
                    "seed": seed,
                    "speaker": speaker.name,
                    "seconds": perf_counter() - began,
                    "playing_seconds": matches[-1].facts["playing_seconds"],
                }
            )
        validation += validate_listeners(zoo, listener)

    with publishing(out) as folder:
        save_matches(matches, folder)
        summary = summarize(to_frame(read_records(folder / ROUNDS)), listener.has_domain)
        for speaker in speakers:
            seen = [m.facts["choices_seen"] or {} for m in matches if m.speaker == speaker.name]
            summary[speaker.name] |= {
                "oracle": bool(speaker.cls.oracle),
                "choices_seen": mean_counts(seen),
            }
        if judges:
            for name, drift in _judge(judges, dataset, matches, folder).items():
                summary[name]["drift"] = drift
        results = {
            "format": FORMAT,
            "benchmark": msgspec.to_builtins(dataclasses.asdict(config)),
            "settings": msgspec.to_builtins(zoo.settings),
            **provenance(zoo.workbench, "torchvision", "timm", "stable-baselines3"),
            "data_hashes": dict(dataset.fingerprints),
            "data_notes": list(dataset.notes),
            "rounds": len(rounds),
            "targets": len(set(rounds.target_image.tolist())),
            "candidates": dataset.candidate_count,
            "listener_has_domain": bool(listener.has_domain),
            "timings": {"seconds": perf_counter() - started, "matches": timings},
            "validation": validation,
            "summary": summary,
        }
        save_results(results, folder)
    return results


def choose_rounds(dataset: Dataset, config: Benchmark) -> Rounds:
    """The split, or `limit` rounds of it drawn evenly over the domains, whatever the seed."""
    rounds = dataset.split(dataset.split_name(config.split))
    if config.limit is not None:
        turn = np.empty(len(rounds), np.int64)
        for domain in range(len(dataset.domains)):
            inside = rounds.domain == domain
            turn[inside] = derive("limit", rounds.ids[inside]).argsort().argsort()
        rounds = rounds[np.sort(turn.argsort(stable=True)[: config.limit])]
    return rounds.without_previous() if config.previous == "none" else rounds


def _judge(
    judges: Judges, dataset: Dataset, matches: Sequence[Match], folder: Path
) -> dict[str, Any]:
    verdicts = [v for placed in with_lines_before(matches) for v in judges.judge(*placed)]
    (folder / DRIFT).write_bytes(msgspec.json.Encoder().encode_lines(verdicts))
    return measure_drift(dataset, read_records(folder / ROUNDS), verdicts)
