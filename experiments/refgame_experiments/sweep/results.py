"""A sweep's one table: a row for each grid point and speaker, over the seeds that finished."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from refgame_experiments.config import ANOTHER_SEED, named
from refgame_experiments.runs import tables
from refgame_experiments.runs.flags import flags
from refgame_experiments.runs.folder import RESULTS, publishing
from refgame_experiments.sweep.grid import Point
from refgame_experiments.table import MISSING, Table, number

FORMAT = 1
_SCOPES = {"ind": "IND", "ood": "OOD", "overall": "Accuracy"}
_NOTE = "Brackets hold 95% intervals over seeds, and over target pictures or games."


def point_rows(point: Point, results: Mapping[str, Any] | None) -> Iterator[dict[str, Any]]:
    """As `results.json` lists them. `results` are those of the point's finished jobs, if any."""
    for speaker in named(point.config.speakers):
        row: dict[str, Any] = {
            "point": point.name,
            "values": dict(point.values),
            "speaker": speaker,
            "oracle": False,
            "seeds": [],
            "seeds_planned": point.config.seeds,
            "near_chance": False,
            "flags": [],
            "transfer": {},
            **dict.fromkeys([*_SCOPES, *tables.SHARES, "choices_seen"]),
        }
        if results:
            own = results["summary"][speaker]
            row |= {
                "oracle": own["oracle"],
                "seeds": sorted({match["seed"] for match in results["timings"]["matches"]}),
                "near_chance": any(listener["near_chance"] for listener in results["validation"]),
                "flags": flags(results, [speaker]),
                "transfer": {name: _estimates(heard) for name, heard in own["transfer"].items()},
                **_estimates(own),
                **{measure: own[measure]["mean"] for measure in tables.SHARES},
                "choices_seen": tables.choices_seen(
                    own["choices_seen"], results["benchmark"]["split"]
                ),
            }
        yield row


def save_table(
    rows: Sequence[Mapping[str, Any]], failures: Sequence[Mapping[str, Any]], out: Path
) -> Table:
    table = _for_reading(rows)
    with publishing(out) as folder:
        (folder / "table.md").write_text(table.markdown(), encoding="utf-8")
        (folder / "table.tex").write_text(table.latex(), encoding="utf-8")
        (folder / "table.csv").write_bytes(_for_computing(rows).csv())
        results = {"format": FORMAT, "sweep": rows, "failures": failures}
        (folder / RESULTS).write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")
    return table


def _estimates(figures: Mapping[str, Any]) -> dict[str, dict[str, float | None] | None]:
    def estimate(figure: Mapping[str, Any]) -> dict[str, float | None]:
        low, high = figure["interval"] or (None, None)
        return {"mean": figure["mean"], "low": low, "high": high}

    return {scope: figures[scope] and estimate(figures[scope]) for scope in _SCOPES}


def _transfer_listeners(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row["transfer"]))


def _for_reading(rows: Sequence[Mapping[str, Any]]) -> Table:
    axes = [axis for axis in rows[0]["values"] if axis != "speakers"]
    scopes = ["ind", "ood"] * any(row["ood"] for row in rows)
    scopes += ["overall"] * any(row["overall"] and not row["ood"] for row in rows)
    transfer = _transfer_listeners(rows)

    columns = [(axis, [row["values"][axis] for row in rows]) for axis in axes]
    columns.append(("Speaker", [row["speaker"] + " (oracle)" * row["oracle"] for row in rows]))
    columns.append(("Seeds", [f"{len(row['seeds'])} of {row['seeds_planned']}" for row in rows]))
    columns += [(_SCOPES[scope], [_text(row[scope]) for row in rows]) for scope in scopes]
    for listener, scope in product(transfer, scopes):
        heard = [_text(row["transfer"].get(listener, {}).get(scope)) for row in rows]
        columns.append((tables.transfer_heading(listener, _SCOPES[scope]), heard))
    for measure, heading in tables.SHARES.items():
        if any(shares := [row[measure] for row in rows]):
            columns.append((heading, [MISSING if s is None else number(s) for s in shares]))
    columns.append(("Choices seen", [row["choices_seen"] or MISSING for row in rows]))

    header, cells = zip(*columns, strict=True)
    is_single = any(len(row["seeds"]) == 1 for row in rows)
    note = _NOTE + " With one seed, they say nothing of other seeds." * is_single
    note += tables.transfer_note(transfer)
    body = [list(row) for row in zip(*cells, strict=True)]
    table = Table("Listener accuracy (%)", list(header), body, note, text_columns=len(axes) + 1)
    return table.flagged(_placed_flags(rows))


def _placed_flags(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """Each flag once, after the points that have it, unless all do."""
    points: dict[str, dict[str, None]] = {}
    for row in rows:
        for flag in row["flags"]:
            points.setdefault(flag, {})[row["point"]] = None
    everywhere = {row["point"] for row in rows}
    return [
        flag if where.keys() == everywhere else f"At {'; '.join(where)}: {flag}"
        for flag, where in points.items()
    ]


def _text(estimate: Mapping[str, float | None] | None) -> str:
    if estimate is None:
        return MISSING
    mean, low, high = (None if value is None else number(value) for value in estimate.values())
    return f"{mean} [{low}, {high}]" if low else f"{mean}"


def _for_computing(rows: Sequence[Mapping[str, Any]]) -> Table:
    """A number in each cell."""
    ends, transfer = list(product(_SCOPES, ("mean", "low", "high"))), _transfer_listeners(rows)
    names = [f"{scope}_{end}".removesuffix("_mean") for scope, end in ends]

    def numbers(*figures: float | None) -> Iterator[str]:
        return ("" if figure is None else f"{figure:.4f}" for figure in figures)

    def accuracies(estimates: Mapping[str, Any]) -> Iterator[str]:
        return numbers(*((estimates.get(scope) or {}).get(end) for scope, end in ends))

    header = [*rows[0]["values"], "speaker", "oracle", "seeds", *names, "empty", "near_chance"]
    header += ["failed", "choices_seen", "flags"]
    prefixes = ["transfer" if listener == ANOTHER_SEED else listener for listener in transfer]
    header += [f"{prefix}_{name}" for prefix in prefixes for name in names]
    cells = [
        [
            *(*row["values"].values(), row["speaker"], str(row["oracle"]), str(len(row["seeds"]))),
            *(*accuracies(row), *numbers(row["empty"]), str(row["near_chance"])),
            *(*numbers(row["failed"]), row["choices_seen"] or "", " ".join(row["flags"])),
            *(cell for name in transfer for cell in accuracies(row["transfer"].get(name, {}))),
        ]
        for row in rows
    ]
    return Table("", header, cells)
