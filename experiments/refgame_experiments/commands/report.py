"""write a run's tables, figures and a sample of its rounds as one page that opens offline"""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_options(parser: ArgumentParser) -> None:
    option = parser.add_argument
    option("run", type=Path, metavar="RUN", help="the folder that `refgame benchmark` wrote")
    option(
        "--rounds",
        type=int,
        default=1000,
        metavar="COUNT",
        help="the most rounds to sample, each with every speaker (%(default)s)",
    )
    option("--seed", type=int, default=0, help="another seed draws another sample (%(default)s)")


def run(args: Namespace) -> None:
    from refgame_env.support.progress import printable
    from refgame_experiments.report.page import write_report

    page = write_report(args.run, args.rounds, args.seed)
    print(printable(f"wrote {page} ({page.stat().st_size / 1e6:.2f} MB)"))
