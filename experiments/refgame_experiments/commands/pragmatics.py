"""train ShapeWorld speakers against domain-specific and domain-agnostic listeners"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from refgame_experiments.commands import options
from refgame_experiments.pragmatics.config import Pragmatics


def add_options(parser: ArgumentParser) -> None:
    default, option = Pragmatics(), parser.add_argument
    option("--preset", default=default.preset, help="quick or default (%(default)s)")
    options.add_seeds(parser)
    option(
        "--clip-seeds",
        type=int,
        default=default.clip_seeds,
        metavar="COUNT",
        help="how many of the seeds train speakers through the pretrained model (%(default)s)",
    )
    option(
        "--clip-model",
        default=default.clip_model,
        metavar="NAME",
        help="the domain-agnostic listener, and everyone's vocabulary (%(default)s)",
    )
    option("--files", metavar="DIR", help="play a folder of .npz files, not generated games")
    option(
        "--listeners",
        type=options.names,
        metavar="NAME,NAME,...",
        help="the teachers (ds,ensemble,da; with --files, ds,ensemble)",
    )
    options.add_device(parser)
    options.add_overrides(parser, listed="docs/pragmatics.md lists them")
    option(
        "--out",
        type=Path,
        default=Path("runs", "pragmatics"),
        metavar="DIR",
        help="where the results go (%(default)s)",
    )


def run(args: Namespace) -> None:
    from refgame_experiments.pragmatics.experiment import run_pragmatics
    from refgame_experiments.pragmatics.tables import tables

    summary = run_pragmatics(Pragmatics(**options.fields_of(Pragmatics, args)), args.out)
    for table in tables(summary, args.clip_model).values():
        table.print()
