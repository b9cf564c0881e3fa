"""check a dataset and describe it, as in Table 1"""

from argparse import ArgumentParser, Namespace

from refgame_experiments.commands import options


def add_options(parser: ArgumentParser) -> None:
    options.add_dataset(parser)
    summary = "compares pictures, to choose domains or distractors (the default preset's)"
    parser.add_argument("--encoder", metavar="NAME", help=summary)
    options.add_device(parser)


def run(args: Namespace) -> None:
    from refgame_env.data import DEFAULT_ENCODER, load_dataset
    from refgame_env.support.progress import printable
    from refgame_experiments.data_table import data_tables

    dataset = load_dataset(args.dataset, args.encoder or DEFAULT_ENCODER, args.device)
    for table in data_tables(dataset):
        table.print()
    for note in dataset.notes:
        print(printable(note))
