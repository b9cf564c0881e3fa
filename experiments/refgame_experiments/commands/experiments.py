"""The commands that train and play."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from refgame_experiments.config import Benchmark
from refgame_experiments.options import Option
from refgame_experiments.pragmatics.config import Pragmatics


def benchmark(
    config: Benchmark,
    out: Annotated[Path | None, Option("where the results go (runs/DATASET)", "DIR")] = None,
    dry_run: Annotated[bool, Option("only count the requests to chat models")] = False,
) -> None:
    """play speakers against listeners; bare, this is Table 3 of Takmaz et al. 2023"""
    from refgame_experiments.benchmark import run_benchmark
    from refgame_experiments.runs.tables import run_tables

    if dry_run:
        from refgame_experiments.dry_run import count_requests

        new, cached = map(len, count_requests(config))
        print(f"Requests that the run would make: {new:,}. Already in the cache: {cached:,}.")
        return
    out = out or Path("runs", Path(config.dataset).resolve().name)
    headline, *details = run_tables(run_benchmark(config, out))
    for table in (*reversed(details), headline):  # the headline stays on screen
        table.print()


def pragmatics(
    config: Pragmatics,
    out: Annotated[str, Option("where the results go", "DIR")] = "runs/pragmatics",
) -> None:
    """train ShapeWorld speakers against domain-specific and domain-agnostic listeners"""
    from refgame_experiments.pragmatics.experiment import run_pragmatics
    from refgame_experiments.pragmatics.tables import tables

    for table in tables(run_pragmatics(config, out), config.clip_model).values():
        table.print()


def sweep(
    file: Annotated[Path, Option("the grid, as docs/sweeps.md describes", "FILE.toml")],
    out: Annotated[Path | None, Option("where results go, whatever the file says", "DIR")] = None,
    parallel: Annotated[int | None, Option("run at most this many at once", "JOBS")] = None,
    local: Annotated[bool, Option("run on this machine, even if the file has [slurm]")] = False,
    dry_run: Annotated[bool, Option("only check the file and list its points")] = False,
    status: Annotated[bool, Option("also check agents and data; count finished jobs")] = False,
) -> int:
    """run a grid of settings and seeds, on this machine or as a Slurm job array"""
    from refgame_env.support.errors import RefgameError, require_integer
    from refgame_env.support.extras import require_extra
    from refgame_env.support.progress import note
    from refgame_experiments.sweep.file import list_points, read_sweep

    if sys.platform == "win32":
        raise RefgameError("sweeps run through submitit, which needs Linux, macOS or WSL")
    if dry_run and status:
        raise RefgameError("give --dry-run or --status, not both")
    if parallel is not None:
        require_integer("--parallel", parallel, least=1)
    written = read_sweep(file)
    asked = replace(
        written,
        out=out.expanduser().absolute() if out else written.out,
        parallel=parallel or written.parallel,
        slurm=None if local else written.slurm,
    )
    if dry_run:
        list_points(asked).print()
        return 0
    require_extra("refgame sweep", "sweep", "submitit")
    from refgame_experiments.sweep.running import count_finished, run_sweep

    if status:
        list_points(asked, count_finished(asked)).print()
        return 0
    table, failures = run_sweep(asked)
    table.print()
    for job, cause, log in failures:
        note(f"failed: {job}: {cause}")
        if log:
            note(f"  its log: {log}")
    return 1 if failures else 0
