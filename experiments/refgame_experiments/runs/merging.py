"""Joining finished runs that differ only in their seeds."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import safetensors.numpy

from refgame_env.support.errors import RefgameError
from refgame_experiments.run import Run
from refgame_experiments.runs.files import H0, save_results
from refgame_experiments.runs.folder import DRIFT, prepare_folder, publishing
from refgame_experiments.runs.records import ROUNDS, read_records, to_frame
from refgame_experiments.runs.summary import figure_of, mean_counts, summarize

_MAY_DIFFER = {"seeds": None, "first_seed": None, "device": None, "clip_rounds": None}


def merge_runs(folders: Sequence[Path], out: Path) -> dict[str, Any]:
    """Write one run with all their seeds into `out`, and return its results."""
    runs = sorted(map(Run, folders), key=lambda run: run.seeds)
    seeds = [seed for run in runs for seed in run.seeds]
    if len(set(seeds)) < len(seeds) or any(_design(run) != _design(runs[0]) for run in runs):
        raise RefgameError("only runs that differ in their seeds, and in nothing else, can merge")
    parts = [run.results for run in runs]
    prepare_folder(out)
    with publishing(out) as folder:
        _join_files(runs, folder)
        summary = summarize(
            to_frame(read_records(folder / ROUNDS)), parts[0]["listener_has_domain"]
        )
        for speaker, figures in summary.items():
            figures |= _join_facts([run.results["summary"][speaker] for run in runs], runs)
        benchmark = parts[0]["benchmark"] | {"seeds": len(seeds)}
        if benchmark["drift"]:
            benchmark["clip_rounds"] = sum(part["benchmark"]["clip_rounds"] for part in parts)
        results = parts[0] | {
            "benchmark": benchmark,
            "timings": {
                "seconds": sum(part["timings"]["seconds"] for part in parts),
                "matches": [match for part in parts for match in part["timings"]["matches"]],
            },
            "validation": [row for part in parts for row in part.get("validation", [])],
            "summary": summary,
        }
        save_results(results, folder)
    return results


def _design(run: Run) -> object:
    results = run.results
    return results["benchmark"] | _MAY_DIFFER, results["settings"], results["data_hashes"]


def _join_files(runs: Sequence[Run], folder: Path) -> None:
    h0, verdicts, lines_before = {}, [], 0
    with (folder / ROUNDS).open("wb") as rounds:
        for run in runs:
            for name, column in safetensors.numpy.load_file(run.folder / H0).items():
                h0[name] = column + lines_before if name.endswith("/line") else column
            if run.config.drift:
                judged = msgspec.json.Decoder().decode_lines((run.folder / DRIFT).read_bytes())
                verdicts += [v | {"line": v["line"] + lines_before} for v in judged]
            lines = (run.folder / ROUNDS).read_bytes()
            rounds.write(lines)
            lines_before += lines.count(b"\n")
    (folder / H0).write_bytes(safetensors.numpy.save(h0))
    if runs[0].config.drift:
        (folder / DRIFT).write_bytes(msgspec.json.Encoder().encode_lines(verdicts))


def _join_facts(parts: Sequence[Mapping[str, Any]], runs: Sequence[Run]) -> dict[str, Any]:
    """What a speaker's summary holds that its rounds do not tell."""
    seen = [part["choices_seen"] for part, run in zip(parts, runs, strict=True) for _ in run.seeds]
    facts = {"oracle": parts[0]["oracle"], "choices_seen": mean_counts(seen)}
    for measure in parts[0].get("drift", ()):
        figures = filter(None, (part["drift"][measure] for part in parts))
        values = [value for figure in figures for value in figure["seeds"]]
        facts.setdefault("drift", {})[measure] = figure_of(values)
    return facts
