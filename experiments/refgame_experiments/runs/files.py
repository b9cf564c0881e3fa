"""Writing a run from its parts: a benchmark's matches, or the finished jobs of a sweep."""

import json
import platform
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from itertools import accumulate, starmap, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import pandas as pd
import safetensors.numpy

from refgame_env.support.cache import Arrays
from refgame_env.support.errors import RefgameError
from refgame_experiments.render.outputs import Plot, picture_of
from refgame_experiments.render.plotting import accuracy_bars, save_heatmap
from refgame_experiments.run import Run
from refgame_experiments.runs.curves import repetition_curves
from refgame_experiments.runs.flags import flags
from refgame_experiments.runs.folder import CURVES, DRIFT, H0, RESULTS, TRANSFER, publishing
from refgame_experiments.runs.records import ROUNDS
from refgame_experiments.runs.summary import has_matrix, over_seeds, summarize
from refgame_experiments.runs.tables import run_tables
from refgame_experiments.runs.usage import usage_of
from refgame_experiments.table import Table

if TYPE_CHECKING:
    from refgame_agents.workbench import Workbench

_MAY_DIFFER = {"seeds": None, "first_seed": None, "device": None, "clip_rounds": None}


class Part(NamedTuple):
    """What some speakers did in one seed. Its lines are counted from its own first."""

    lines: bytes
    """Its share of `rounds.jsonl`."""
    rounds: pd.DataFrame
    """The same as `Run.rounds` would have them, with the values of any `--by` column as `by`."""
    transfer: Mapping[str, pd.DataFrame]
    """As `Run.transfer`."""
    h0: Arrays
    """By their names in `h0.safetensors`."""
    verdicts: Mapping[str, Sequence[Mapping[str, Any]]]
    """By file name, its share of `drift.jsonl` and `transfer.jsonl`."""
    speakers: Mapping[str, Mapping[str, Any]]
    """For each, what its rounds do not tell: `oracle`, `choices_seen` and any `drift`."""


def summary_of(parts: Sequence[Part], has_domain: bool, by: str | None) -> dict[str, Any]:
    transfer = {name: _joined([p.transfer[name] for p in parts]) for name in parts[0].transfer}
    summary = summarize(_joined([part.rounds for part in parts]), has_domain, transfer, by)
    for speaker, figures in summary.items():
        figures |= over_seeds([p.speakers[speaker] for p in parts if speaker in p.speakers])
    return summary


def provenance(bench: "Workbench", *packages: str) -> dict[str, Any]:
    """What this process runs on, with the versions of these packages beside the usual ones."""
    versions = {name: version(name) for name in ("refgame", "numpy", "torch", *packages)}
    return {
        "device": str(bench.device),
        "trained_in_bfloat16": bench.trains_in_bfloat16,
        "versions": {"python": platform.python_version()} | versions,
    }


def made_with(
    matches: Sequence[Mapping[str, Any]], stages: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    """What made the results, which for cached ones need not be what this process runs on."""
    return {
        "device": ", ".join(sorted({row["device"] for row in (*matches, *stages)})),
        "trained_in_bfloat16": any(stage["precision"] == "bfloat16" for stage in stages),
    }


def save_run(parts: Sequence[Part], results: Mapping[str, Any], out: Path) -> None:
    encode = msgspec.json.Encoder().encode_lines
    h0: dict[str, Any] = {}
    verdicts: dict[str, list[bytes]] = defaultdict(list)
    for part, first in _with_first_lines(parts):
        h0 |= {name: a + first if name.endswith("/line") else a for name, a in part.h0.items()}
        for name, rows in part.verdicts.items():
            verdicts[name].append(encode({**row, "line": row["line"] + first} for row in rows))
    with publishing(out) as folder:
        for name, pieces in {ROUNDS: [part.lines for part in parts], **verdicts}.items():
            with (folder / name).open("wb") as file:
                file.writelines(pieces)
        (folder / H0).write_bytes(safetensors.numpy.save(h0))
        save_tables(list(run_tables(results)), folder)
        _save_accuracy_picture(results, folder / "heatmap.png")
        if plot := repetition_curves(results):
            (folder / CURVES).write_bytes(picture_of(plot.figure, format="png"))
        (folder / RESULTS).write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")


def save_tables(tables: Collection[Table], folder: Path, labels: Iterable[str] = ()) -> None:
    """Without `labels`, LaTeX's are made from the titles."""
    latex = starmap(Table.latex, zip_longest(tables, labels, fillvalue=""))
    (folder / "tables.md").write_text("\n".join(t.markdown() for t in tables), encoding="utf-8")
    (folder / "tables.tex").write_text("\n".join(latex), encoding="utf-8")


def as_part(run: Run) -> Part:
    """A finished run of one seed. Reading it shows any damage."""
    by, summary = run.config.by, run.results["summary"]
    expected = {DRIFT: run.config.drift, TRANSFER: bool(run.transfer)}
    try:
        h0 = safetensors.numpy.load((run.folder / H0).read_bytes())
    except safetensors.SafetensorError as error:
        raise RefgameError(f"{run.folder / H0} is damaged: {error}") from None
    return Part(
        lines=(run.folder / ROUNDS).read_bytes(),
        rounds=run.rounds.assign(by=run.column(by)) if by else run.rounds,
        transfer=run.transfer,
        h0=h0,
        verdicts={name: run.verdicts(name) for name, exists in expected.items() if exists},
        speakers=summary,
    )


def merged_results(runs: Sequence[Run], parts: Sequence[Part]) -> dict[str, Any]:
    """The results of one run with the seeds of them all. `parts` are what `as_part` gives."""
    each = [run.results for run in runs]
    designs = [(r["benchmark"] | _MAY_DIFFER, r["settings"], r["data_hashes"]) for r in each]
    if any(design != designs[0] for design in designs):
        raise RefgameError("only runs that differ in their seeds, and in nothing else, can merge")
    benchmark = each[0]["benchmark"] | {"seeds": len(runs)}
    if benchmark["drift"]:
        benchmark["clip_rounds"] = sum(results["benchmark"]["clip_rounds"] for results in each)
    listed = {
        name: [row for results in each for row in results[name]]
        for name in ("stages", "validation", "control", "within_reach")
    }
    matches = [match for results in each for match in results["timings"]["matches"]]
    return {
        **each[0],
        **listed,
        **made_with(matches, listed["stages"]),
        "benchmark": benchmark,
        "timings": {"seconds": sum(r["timings"]["seconds"] for r in each), "matches": matches},
        "usage": usage_of(parts),
        "summary": summary_of(parts, each[0]["listener_has_domain"], benchmark["by"]),
    }


def _save_accuracy_picture(results: Mapping[str, Any], path: Path) -> None:
    """The listener-by-domain matrices or, where each is one cell, a bar for each speaker."""
    summary = results["summary"]
    if any(map(has_matrix, summary.values())):
        save_heatmap(summary, path)
    else:
        bars = Plot("Accuracy", accuracy_bars(summary, chance=100 / results["candidates"]))
        path.write_bytes(picture_of(bars.flagged(flags(results)).figure, format="png"))


def _with_first_lines(parts: Sequence[Part]) -> Iterator[tuple[Part, int]]:
    return zip(parts, accumulate((len(part.rounds) for part in parts), initial=0), strict=False)


def _joined(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    categories = dict.fromkeys(frames[0].select_dtypes("category"), "category")
    return pd.concat(frames, ignore_index=True).astype(categories)
