"""Writing the files of a run."""

import json
import platform
from collections.abc import Collection, Iterator, Sequence
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from refgame_experiments.render.plotting import save_heatmap
from refgame_experiments.runs.folder import RESULTS
from refgame_experiments.runs.match import Match
from refgame_experiments.runs.records import ROUNDS
from refgame_experiments.runs.tables import run_tables
from refgame_experiments.table import Table

if TYPE_CHECKING:
    from refgame_agents.workbench import Workbench

H0 = "h0.safetensors"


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


def provenance(bench: "Workbench", *packages: str) -> dict[str, Any]:
    """What a run was made on, with the versions of these packages beside the usual ones."""
    versions = {name: version(name) for name in ("refgame", "numpy", "torch", *packages)}
    return {
        "device": str(bench.device),
        "trained_in_bfloat16": bench.trains_in_bfloat16,
        "versions": {"python": platform.python_version()} | versions,
    }


def save_tables(tables: Collection[Table], folder: Path) -> None:
    (folder / "tables.md").write_text("\n".join(t.markdown() for t in tables), encoding="utf-8")
    (folder / "tables.tex").write_text("\n".join(t.latex() for t in tables), encoding="utf-8")


def save_results(results: dict[str, Any], folder: Path) -> None:
    save_tables(list(run_tables(results)), folder)
    save_heatmap(results["summary"], folder / "heatmap.png")
    (folder / RESULTS).write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")
