"""describe the built-in speakers and listeners"""

from argparse import ArgumentParser, Namespace


def add_options(parser: ArgumentParser) -> None:
    """It has none."""


def run(args: Namespace) -> None:
    from refgame_experiments.listing import print_zoo

    print_zoo()
