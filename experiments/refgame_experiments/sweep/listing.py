"""What a sweep would run, as a table."""

from collections.abc import Sequence

from refgame_experiments.sweep.file import Sweep
from refgame_experiments.table import Table

_SHOWN = ("dataset", "split", "limit", "listener", "preset")


def list_points(sweep: Sweep, finished: Sequence[int] | None = None) -> Table:
    """`finished` counts each point's finished jobs."""
    first = sweep.points[0]
    rows = [[p.name, ", ".join(p.config.speakers), str(p.config.seeds)] for p in sweep.points]
    for row, count in zip(rows, finished or (), strict=False):
        row[-1] = f"{count} of {row[-1]}"
    options = {name: getattr(first.config, name) for name in _SHOWN} | dict(first.config.overrides)
    shared = ", ".join(
        f"{k}={v}" for k, v in options.items() if k not in first.values and v is not None
    )
    where = "this machine" if sweep.slurm is None else "Slurm"
    return Table(
        f"Jobs for {where}: {len(rows) * first.config.seeds:,}",
        ["Point", "Speakers", "Finished" if finished else "Seeds"],
        rows,
        f"All have {shared}. Results go to {sweep.out}.",
        text_columns=2,
    )
