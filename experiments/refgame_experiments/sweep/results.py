"""A sweep's one table: a row for each grid point and speaker, over the seeds that finished."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from refgame_experiments.run import Run
from refgame_experiments.runs.folder import RESULTS, publishing
from refgame_experiments.runs.summary import scopes
from refgame_experiments.statistics import Estimate, percentage
from refgame_experiments.sweep.grid import Point
from refgame_experiments.table import MISSING, Table, number

Row = dict[str, Any]

FORMAT = 1
_MEASURES = {"ind": "IND", "ood": "OOD", "overall": "Accuracy"}
_NOTE = "Brackets hold 95% intervals over target pictures and seeds."


def point_rows(point: Point, runs: Sequence[Run]) -> Iterator[Row]:
    """`runs` are its finished jobs."""
    rounds = pd.concat([run.rounds for run in runs], ignore_index=True) if runs else None
    for speaker in point.config.speakers:
        row: Row = {
            "point": point.name,
            "values": dict(point.values),
            "speaker": speaker,
            "oracle": any(run.results["summary"][speaker]["oracle"] for run in runs),
            "seeds": [seed for run in runs for seed in run.seeds],
            "seeds_planned": point.config.seeds,
            "near_chance": any(v["near_chance"] for run in runs for v in run.results["validation"]),
        } | dict.fromkeys([*_MEASURES, "empty"])
        if rounds is not None:
            own = rounds[rounds["speaker"] == speaker]
            parts = scopes(own, runs[0].results["listener_has_domain"])
            row |= {name: _figure(part) for name, part in parts.items() if len(part)}
            row["empty"] = fmean(run.results["summary"][speaker]["empty"]["mean"] for run in runs)
        yield row


def save_table(rows: Sequence[Row], failures: Sequence[Mapping[str, Any]], out: Path) -> Table:
    table = _for_reading(rows)
    with publishing(out) as folder:
        (folder / "table.md").write_text(table.markdown(), encoding="utf-8")
        (folder / "table.tex").write_text(table.latex(), encoding="utf-8")
        (folder / "table.csv").write_bytes(_for_computing(rows).csv())
        results = {"format": FORMAT, "sweep": rows, "failures": failures}
        (folder / RESULTS).write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")
    return table


def _figure(rounds: pd.DataFrame) -> dict[str, float | None]:
    return {k: None if math.isnan(v) else float(v) for k, v in percentage(rounds)._asdict().items()}


def _for_reading(rows: Sequence[Row]) -> Table:
    axes = [axis for axis in rows[0]["values"] if axis != "speakers"]
    measures = ["ind", "ood"] * any(row["ind"] for row in rows)
    measures += ["overall"] * any(row["overall"] and not row["ind"] for row in rows)
    has_empty = any(row["empty"] for row in rows)
    cells = [
        [
            *(row["values"][axis] for axis in axes),
            row["speaker"] + " (oracle)" * row["oracle"],
            f"{len(row['seeds'])} of {row['seeds_planned']}",
            *(_text(row[name]) for name in measures),
            *[MISSING if row["empty"] is None else number(row["empty"])] * has_empty,
        ]
        for row in rows
    ]
    header = [*axes, "Speaker", "Seeds", *(_MEASURES[name] for name in measures)]
    header += ["Empty (%)"] * has_empty
    is_single = any(len(row["seeds"]) == 1 for row in rows)
    note = (
        _NOTE + " With one seed, they say nothing of other seeds." * is_single + _near_chance(rows)
    )
    return Table("Listener accuracy (%)", header, cells, note, text_columns=len(axes) + 1)


def _near_chance(rows: Sequence[Row]) -> str:
    flagged = dict.fromkeys(row["point"] for row in rows if row["near_chance"])
    if not flagged:
        return ""
    where = "every point" if all(row["near_chance"] for row in rows) else "; ".join(flagged)
    return f" A listener is NEAR CHANCE on people's utterances in validation rounds at {where}."


def _text(figure: Mapping[str, float | None] | None) -> str:
    if figure is None:
        return MISSING
    return Estimate(*(math.nan if value is None else value for value in figure.values())).text()


def _for_computing(rows: Sequence[Row]) -> Table:
    """A number in each cell."""
    ends = [(name, end) for name in _MEASURES for end in Estimate._fields]
    header = [*rows[0]["values"], "speaker", "oracle", "seeds"]
    header += [f"{name}_{end}".removesuffix("_mean") for name, end in ends]
    header += ["empty", "near_chance"]
    cells = []
    for row in rows:
        figures = [(row[name] or {}).get(end) for name, end in ends] + [row["empty"]]
        words = *row["values"].values(), row["speaker"], row["oracle"], len(row["seeds"])
        numbers = ("" if figure is None else f"{figure:.4f}" for figure in figures)
        cells.append([*map(str, words), *numbers, str(row["near_chance"])])
    return Table("", header, cells)
