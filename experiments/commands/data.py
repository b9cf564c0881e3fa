"""check a dataset and describe it, as in Table 1"""

from argparse import ArgumentParser, Namespace

from refgame_experiments.commands import options


def add_options(parser: ArgumentParser) -> None:
    options.add_dataset(parser)


def run(args: Namespace) -> None:
    from refgame_env.data import load_dataset
    from refgame_experiments.data_table import data_tables

    for table in data_tables(load_dataset(args.dataset)):
        table.print()
