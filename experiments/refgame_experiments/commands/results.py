"""The commands that read finished runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from refgame_experiments.analyses.config import Analysis
from refgame_experiments.options import Option


def analyze(
    run: Annotated[Path, Option("a benchmark's folder; writes RUN/analysis", "RUN")],
    options: Analysis,
) -> None:
    """make the paper's other tables and figures from a finished run"""
    from refgame_experiments.analyses import analysis

    for made in analysis.analyze(run, options):
        if made.table and not made.name.endswith("-values"):
            made.table.print()


def compare(
    folders: Annotated[Sequence[Path], Option("runs, or studies", "DIR")],
    speakers: Annotated[Sequence[str], Option("only these (all)")] = (),
    against: Annotated[
        str | None,
        Option("compare each with this one, DIR:NAME among several folders (every pair)", "NAME"),
    ] = None,
    by: Annotated[
        Sequence[str], Option("also break results down by these columns", "COLUMN,...", adds=True)
    ] = (),
    out: Annotated[Path | None, Option("also save as Markdown, LaTeX and CSV", "DIR")] = None,
) -> None:
    """paired differences between speakers, within a run, across runs or in a study"""
    from refgame_experiments import comparison

    tables = comparison.compare(folders, speakers, against, by)
    for table in tables.values():
        table.print()
    if out:
        from refgame_experiments.render.outputs import save_outputs
        from refgame_experiments.runs.folder import prepare_folder, publishing

        prepare_folder(out)
        with publishing(out) as folder:
            save_outputs(tables, folder)


def report(
    run: Annotated[Path, Option("the folder that `refgame benchmark` wrote", "RUN")],
    rounds: Annotated[int, Option("the most to sample, each with every speaker", "COUNT")] = 1000,
    seed: Annotated[int, Option("another seed draws another sample")] = 0,
) -> None:
    """write a run's tables, figures and a sample of its rounds as one page that opens offline"""
    from refgame_env.support.progress import printable
    from refgame_experiments.report.page import write_report

    page = write_report(run, rounds, seed)
    print(printable(f"wrote {page} ({page.stat().st_size / 1e6:.2f} MB)"))
