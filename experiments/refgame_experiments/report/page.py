"""Putting the report together within its limit of size."""

import os
from functools import partial
from pathlib import Path

from refgame_env.support.errors import require_integer
from refgame_experiments.report.explorer import explorer_data
from refgame_experiments.report.sections import sections
from refgame_experiments.run import Run
from refgame_experiments.runs.folder import REPORT, prepare_folder
from refgame_experiments.web.pages import render_page

LIMIT = 20_000_000


def write_report(folder: Path | str, rounds: int = 1000, seed: int = 0, limit: int = LIMIT) -> Path:
    """Write a run's `report.html`, of less than `limit` bytes, with a sample of `rounds` rounds."""
    require_integer("--rounds", rounds, least=1)
    run = Run(folder)
    config = run.config
    prepare_folder(run.folder)
    render = partial(
        render_page,
        "report/report.html",
        "report/report.css",
        ["report/explorer.js"],
        name=run.folder.resolve().name,
        config=config,
        results=run.results,
        sample_seed=seed,
        **sections(run, limit // 2),
    )
    room = limit - len(render(explorer=None).encode())
    page = render(explorer=explorer_data(run, rounds, seed, room))

    unfinished = run.folder / f".{REPORT}.{os.getpid()}"
    try:
        unfinished.write_bytes(page.encode())
        return unfinished.replace(run.folder / REPORT)
    finally:
        unfinished.unlink(missing_ok=True)
