"""check a dataset and describe it, as in Table 1"""

from argparse import ArgumentParser, Namespace

from refgame_env.data import DEFAULT_ENCODER, load_dataset
from refgame_env.progress import printable
from refgame_experiments.commands import options


def add_options(parser: ArgumentParser) -> None:
    options.add_dataset(parser)
    parser.add_argument(
        "--encoder",
        default=DEFAULT_ENCODER,
        metavar="NAME",
        help="compares a folder's pictures, if it leaves out domains or distractors (%(default)s)",
    )
    options.add_device(parser)


def run(args: Namespace) -> None:
    from refgame_experiments.data_table import data_tables

    dataset = load_dataset(args.dataset, args.encoder, args.device)
    for table in data_tables(dataset):
        table.print()
    for note in dataset.notes:
        print(printable(note))
