"""make the paper's other tables and figures from a finished run"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from refgame_experiments.analyses.config import PARTS, Analysis
from refgame_experiments.commands import options


def add_options(parser: ArgumentParser) -> None:
    default, option = Analysis, parser.add_argument  # an instance would import its checks
    option("run", type=Path, metavar="RUN", help="a benchmark's folder; writes RUN/analysis")
    option(
        "--only",
        type=options.names,
        action="extend",
        default=[],
        metavar="PART,PART,...",
        help=f"make only these, and keep the others as they are: {', '.join(PARTS)}",
    )
    option(
        "--speaker",
        default=default.speaker,
        metavar="NAME",
        help="which of the run's speakers the figures study (%(default)s)",
    )
    option("--aoa", type=Path, metavar="FILE", help="age-of-acquisition ratings, as CSV")
    option("--bertscore", action="store_true", help="add BERTScore, which downloads a model")
    option(
        "--bertscore-model",
        default=default.bertscore_model,
        metavar="NAME",
        help="its encoder, by name or folder (%(default)s)",
    )
    option("--grid", action="store_true", help="add the grid of steering rates and steps")
    option(
        "--sample",
        type=int,
        default=default.sample,
        metavar="ROUNDS",
        help="rounds per seed for slow conditions that the run lacks (%(default)s)",
    )
    option(
        "--probe-rounds",
        type=int,
        metavar="ROUNDS",
        help="play this many for Figure 2, in place of the few whose h0 a run saves",
    )
    option("--no-play", dest="play", action="store_false", help="use only what the run holds")
    option(
        "--run-plugins",
        action="store_true",
        help="run the code of the run's plug-ins, where they have to play again",
    )
    options.add_device(parser)


def run(args: Namespace) -> None:
    from refgame_experiments.analyses.analysis import analyze

    for exhibit in analyze(args.run, Analysis(**options.fields_of(Analysis, args))):
        if exhibit.table and not exhibit.name.endswith("-values"):
            exhibit.table.print()
