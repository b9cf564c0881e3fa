"""paired differences between speakers, within a run, across runs or in a study"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from refgame_experiments.commands import options


def add_options(parser: ArgumentParser) -> None:
    option = parser.add_argument
    option("folders", nargs="+", type=Path, metavar="DIR", help="runs, or studies")
    option(
        "--speakers",
        type=options.names,
        default=[],
        metavar="NAME,NAME,...",
        help="only these (all)",
    )
    option(
        "--against",
        metavar="NAME",
        help="compare each with this one, written DIR:NAME among several folders (every pair)",
    )
    option("--out", type=Path, metavar="DIR", help="also save as Markdown, LaTeX and CSV")


def run(args: Namespace) -> None:
    from refgame_experiments.comparison import compare

    tables = compare(args.folders, args.speakers, args.against)
    for table in tables.values():
        table.print()
    if args.out:
        from refgame_experiments.render.outputs import save_outputs
        from refgame_experiments.runs.folder import prepare_folder, publishing

        prepare_folder(args.out)
        with publishing(args.out) as folder:
            save_outputs(tables, folder)
