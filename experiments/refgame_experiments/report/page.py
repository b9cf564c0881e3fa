"""Putting the report together within its limit of size."""

import os
import re
from functools import partial
from pathlib import Path

from refgame_env.support.errors import require_integer
from refgame_experiments.render.paths import map_texts, path_shortener
from refgame_experiments.report.background import agents, below_chance, command, provenance, terms
from refgame_experiments.report.explorer import explorer_data
from refgame_experiments.report.sections import sections
from refgame_experiments.run import Run
from refgame_experiments.runs.flags import flags
from refgame_experiments.runs.folder import REPORT, prepare_folder, writing_to
from refgame_experiments.web.pages import render_page

LIMIT = 20_000_000


def write_report(folder: Path | str, rounds: int = 1000, seed: int = 0, limit: int = LIMIT) -> Path:
    """Write a run's `report.html`, of less than `limit` bytes, with a sample of `rounds` rounds."""
    require_integer("--rounds", rounds, least=1)
    run = Run(folder)
    config = run.config
    prepare_folder(run.folder)
    shorten = path_shortener(run.results)
    shown = sections(run, shorten, limit // 2)
    facts = {
        "results": run.results,
        "settings": config.overrides,
        "flags": flags(run.results),
        "agents": agents(run),
        "below_chance": below_chance(run.results),
        "provenance": provenance(run.results),
    }
    pieces = [
        re.sub("<.*?>", " ", piece.html) for section in shown.values() for piece in section.pieces
    ]
    render = partial(
        render_page,
        "report/report.html",
        "report/report.css",
        ["report/report.js", "report/explorer.js"],
        name=run.folder.resolve().name,
        sample_seed=seed,
        command=command(run.results, shorten),
        terms=terms(" ".join([*pieces, str(facts["agents"])])),
        **map_texts(shorten, facts),
        **shown,
    )
    room = limit - len(render(explorer=None).encode())
    page = render(explorer=explorer_data(run, shorten, rounds, seed, room))

    unfinished = run.folder / f".{REPORT}.{os.getpid()}"
    try:
        with writing_to(run.folder / REPORT):
            unfinished.write_bytes(page.encode())
        return unfinished.replace(run.folder / REPORT)
    finally:
        unfinished.unlink(missing_ok=True)
