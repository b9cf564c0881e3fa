"""list every setting, with its value in each preset"""

from argparse import ArgumentParser, Namespace

from refgame_experiments.commands import options


def add_options(parser: ArgumentParser) -> None:
    options.add_dataset(parser)


def run(args: Namespace) -> None:
    from refgame_agents.presets import PRESETS, preset
    from refgame_agents.settings import flatten
    from refgame_env.data import dataset_folder
    from refgame_experiments.table import Table

    dataset = dataset_folder(args.dataset) or args.dataset
    columns = [flatten(preset(name, dataset)) for name in PRESETS]
    rows = [[name, *(str(column[name]) for column in columns)] for name in columns[0]]
    Table(f"Settings for {args.dataset}", ["Setting", *PRESETS], rows).print()
