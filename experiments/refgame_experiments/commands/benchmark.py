"""play speakers against listeners; bare, this is Table 3 of Takmaz et al. 2023"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from refgame_agents.loading.catalog import LISTENERS, SPEAKERS
from refgame_experiments.commands import options
from refgame_experiments.config import Benchmark


def add_options(parser: ArgumentParser) -> None:
    default, option = Benchmark(), parser.add_argument
    options.add_dataset(parser)
    option(
        "--speakers",
        type=options.names,
        default=",".join(default.speakers),
        metavar="NAME,NAME,...",
        help=f"each is {options.AGENT_NAME}. Built-ins: {', '.join(SPEAKERS)} (%(default)s)",
    )
    option(
        "--listener",
        default=default.listener,
        metavar="NAME",
        help=f"{', '.join(LISTENERS)} or your own (%(default)s)",
    )
    options.add_preset(parser)
    options.add_seeds(parser)
    option("--split", help="train, val, test_seen or test_unseen (the first test split)")
    option("--limit", type=int, metavar="ROUNDS", help="play this many, evenly over the domains")
    option(
        "--previous",
        default=default.previous,
        help="human, or none to withhold the previous mention (%(default)s)",
    )
    options.add_device(parser)
    options.add_overrides(parser)
    option(
        "--drift", action="store_true", help="also judge whether the utterances are still English"
    )
    option(
        "--clip-model",
        default=default.clip_model,
        metavar="NAME",
        help="its CLIP judge (%(default)s)",
    )
    option(
        "--clip-rounds",
        type=int,
        default=default.clip_rounds,
        metavar="ROUNDS",
        help="how many it hears from each speaker, over all seeds; 0 for none (%(default)s)",
    )
    option("--out", type=Path, metavar="DIR", help="where the results go (runs/DATASET)")


def run(args: Namespace) -> None:
    from refgame_experiments.benchmark import run_benchmark
    from refgame_experiments.runs.tables import run_tables

    config = Benchmark(**options.fields_of(Benchmark, args))
    out = args.out or Path("runs", Path(args.dataset).resolve().name)
    headline, *details = run_tables(run_benchmark(config, out))
    for table in (*reversed(details), headline):  # the headline stays on screen
        table.print()
