"""try an agent on a few rounds"""

from argparse import ArgumentParser, Namespace

from refgame_experiments.commands import options


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help=options.AGENT_NAME)
    options.add_dataset(parser, "shapes")
    options.add_preset(parser, "quick")


def run(args: Namespace) -> int:
    from refgame_experiments.check import check_agent

    return 0 if check_agent(args.name, args.dataset, args.preset) else 1
