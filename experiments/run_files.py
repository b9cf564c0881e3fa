"""Writing the files of a run."""

import json
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from refgame_experiments.heatmap import save_heatmap
from refgame_experiments.match import Match
from refgame_experiments.output import RESULTS
from refgame_experiments.records import ROUNDS
from refgame_experiments.run_tables import run_tables

H0 = "h0.safetensors"
DRIFT = "drift.jsonl"


def save_matches(matches: Sequence[Match], folder: Path) -> None:
    h0: dict[str, np.ndarray] = {}
    with (folder / ROUNDS).open("wb") as file:
        for match, lines_before in with_lines_before(matches):
            file.write(match.lines)
            if len(match.h0["line"]):
                columns = dict(match.h0) | {"line": match.h0["line"] + lines_before}
                h0 |= {f"{match.seed}/{match.speaker}/{k}": v for k, v in columns.items()}
    (folder / H0).write_bytes(safetensors.numpy.save(h0))


def with_lines_before(matches: Sequence[Match]) -> Iterator[tuple[Match, int]]:
    counts = accumulate((match.lines.count(b"\n") for match in matches), initial=0)
    return zip(matches, counts, strict=False)


def save_results(results: dict[str, Any], folder: Path) -> None:
    tables = list(run_tables(results))
    (folder / "tables.md").write_text("\n".join(t.markdown() for t in tables), encoding="utf-8")
    (folder / "tables.tex").write_text("\n".join(t.latex() for t in tables), encoding="utf-8")
    save_heatmap(results["summary"], folder / "heatmap.png")
    (folder / RESULTS).write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")
