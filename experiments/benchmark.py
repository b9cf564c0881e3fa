"""The benchmark: train what is lacking, play every speaker against every listener, save it all."""

import dataclasses
import json
import platform
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path
from statistics import fmean
from time import perf_counter
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy

from refgame_agents import Listener, Speaker, Zoo
from refgame_agents.loader import load
from refgame_env import rules
from refgame_env.dataset import Dataset
from refgame_env.errors import RefgameError, require_one_of
from refgame_env.randomness import derive
from refgame_env.rounds import Rounds
from refgame_experiments.config import Benchmark
from refgame_experiments.drift.judging import Judges
from refgame_experiments.drift.measures import measure_drift
from refgame_experiments.heatmap import save_heatmap
from refgame_experiments.match import Match, play_match
from refgame_experiments.output import RESULTS, prepare_folder, publishing
from refgame_experiments.records import read_records
from refgame_experiments.run import FORMAT
from refgame_experiments.run_tables import run_tables
from refgame_experiments.summary import summarize

_VERSIONED = ("refgame", "numpy", "torch", "torchvision", "timm", "stable-baselines3")


def run_benchmark(config: Benchmark, out: Path | str) -> dict[str, Any]:
    """Write a run into the folder `out`, and return what its `results.json` holds."""
    started, out = perf_counter(), Path(out).expanduser()
    _check(config)
    speakers = [load(Speaker, name) for name in config.speakers]
    listener = load(Listener, config.listener)
    zoo = Zoo(config.dataset, 0, config.preset, config.device, config.overrides)
    dataset, rounds = zoo.dataset, choose_rounds(zoo.dataset, config)
    prepare_folder(out)

    judges = None
    if config.drift:
        judges = Judges(zoo.workbench, config.clip_model, config.clip_rounds, config.seeds)

    matches, timings = [], []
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

    with publishing(out) as folder:
        _save_matches(matches, folder)
        summary = summarize(read_records(folder / "rounds.jsonl"), listener.cls.has_domain)
        for speaker in speakers:
            seen = [m.facts["choices_seen"] for m in matches if m.speaker == speaker.name]
            splits = dict.fromkeys(split for counts in seen for split in counts)
            summary[speaker.name] |= {
                "oracle": bool(speaker.cls.oracle),
                "choices_seen": {s: fmean(counts.get(s, 0) for counts in seen) for s in splits},
            }
        if judges:
            for name, drift in _judge(judges, dataset, matches, folder).items():
                summary[name]["drift"] = drift
        results = {
            "format": FORMAT,
            "benchmark": msgspec.to_builtins(dataclasses.asdict(config)),
            "settings": msgspec.to_builtins(zoo.settings),
            "device": str(zoo.workbench.device),
            "trained_in_bfloat16": zoo.workbench.trains_in_bfloat16,
            "versions": {"python": platform.python_version()} | {p: version(p) for p in _VERSIONED},
            "data_hashes": dict(dataset.fingerprints),
            "rounds": len(rounds),
            "targets": len(set(rounds.target_image.tolist())),
            "candidates": dataset.candidate_count,
            "listener_has_domain": bool(listener.cls.has_domain),
            "timings": {"seconds": perf_counter() - started, "matches": timings},
            "summary": summary,
        }
        _save_results(results, folder)
    return results


def choose_rounds(dataset: Dataset, config: Benchmark) -> Rounds:
    """The split, or `limit` rounds of it drawn evenly over the domains, whatever the seed."""
    rounds = dataset.split(config.split)
    if config.limit is not None:
        turn = np.empty(len(rounds), np.int64)
        for domain in range(len(dataset.domains)):
            inside = rounds.domain == domain
            turn[inside] = derive("limit", rounds.ids[inside]).argsort().argsort()
        rounds = rounds[np.sort(turn.argsort(stable=True)[: config.limit])]
    return rounds.without_previous() if config.previous == "none" else rounds


def _check(config: Benchmark) -> None:
    require_one_of("source of previous mentions", config.previous, ("human", "none"))
    for name, count in ("seeds", config.seeds), ("limit", config.limit):
        if count is not None and count < 1:
            raise RefgameError(f"--{name} must be at least 1, not {count}")
    if config.clip_rounds < 0:
        raise RefgameError(f"--clip-rounds cannot be {config.clip_rounds}")
    if not config.speakers or isinstance(config.speakers, str):
        raise RefgameError("name at least one speaker, in a list")
    for speaker in config.speakers:
        if config.speakers.count(speaker) > 1:
            raise RefgameError(f"the speaker {speaker} is named twice")


def _save_matches(matches: Sequence[Match], folder: Path) -> None:
    h0: dict[str, np.ndarray] = {}
    with (folder / "rounds.jsonl").open("wb") as file:
        for match, lines_before in _with_lines_before(matches):
            file.write(match.lines)
            if len(match.h0["line"]):
                columns = dict(match.h0) | {"line": match.h0["line"] + lines_before}
                h0 |= {f"{match.seed}/{match.speaker}/{k}": v for k, v in columns.items()}
    (folder / "h0.safetensors").write_bytes(safetensors.numpy.save(h0))


def _judge(
    judges: Judges, dataset: Dataset, matches: Sequence[Match], folder: Path
) -> dict[str, Any]:
    verdicts = [v for placed in _with_lines_before(matches) for v in judges.judge(*placed)]
    (folder / "drift.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(verdicts))
    return measure_drift(dataset, read_records(folder / "rounds.jsonl"), verdicts)


def _with_lines_before(matches: Sequence[Match]) -> Iterator[tuple[Match, int]]:
    counts = accumulate((match.lines.count(b"\n") for match in matches), initial=0)
    return zip(matches, counts, strict=False)


def _save_results(results: dict[str, Any], folder: Path) -> None:
    tables = list(run_tables(results))
    (folder / "tables.md").write_text("\n".join(t.markdown() for t in tables), encoding="utf-8")
    (folder / "tables.tex").write_text("\n".join(t.latex() for t in tables), encoding="utf-8")
    save_heatmap(results["summary"], folder / "heatmap.png")
    (folder / RESULTS).write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")
