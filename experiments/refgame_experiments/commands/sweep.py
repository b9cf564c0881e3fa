"""run a grid of settings and seeds, on this machine or as a Slurm job array"""

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from refgame_experiments.sweep.file import Sweep


def add_options(parser: ArgumentParser) -> None:
    option = parser.add_argument
    option("file", type=Path, metavar="FILE.toml", help="the grid, as docs/sweeps.md describes")
    option("--out", type=Path, metavar="DIR", help="where the results go, whatever the file says")
    option("--parallel", type=int, metavar="JOBS", help="run at most this many at once")
    option("--local", action="store_true", help="run on this machine, even if the file has [slurm]")
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--dry-run", action="store_true", help="only check the file and list its points")
    instead("--status", action="store_true", help="also check agents and data; count finished jobs")


def run(args: Namespace) -> int:
    from refgame_env.support.extras import require_extra
    from refgame_env.support.progress import note
    from refgame_experiments.sweep.listing import list_points

    sweep = _read(args)
    if args.dry_run:
        list_points(sweep).print()
        return 0
    require_extra("refgame sweep", "sweep", "submitit")
    from refgame_experiments.sweep.running import count_finished, run_sweep

    if args.status:
        list_points(sweep, count_finished(sweep)).print()
        return 0
    table, failures = run_sweep(sweep)
    table.print()
    for job, cause, log in failures:
        note(f"failed: {job}: {cause}")
        if log:
            note(f"  its log: {log}")
    return 1 if failures else 0


def _read(args: Namespace) -> "Sweep":
    from refgame_env.support.errors import RefgameError, require_integer
    from refgame_experiments.sweep.file import read_sweep

    if sys.platform == "win32":
        raise RefgameError("sweeps run through submitit, which needs Linux, macOS or WSL")
    if args.parallel is not None:
        require_integer("--parallel", args.parallel, least=1)
    sweep = read_sweep(args.file)
    return replace(
        sweep,
        out=args.out.expanduser().absolute() if args.out else sweep.out,
        parallel=args.parallel or sweep.parallel,
        slurm=None if args.local else sweep.slurm,
    )
