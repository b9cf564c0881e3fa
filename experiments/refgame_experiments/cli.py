"""The `refgame` command. A subcommand is a module of `commands`, described by its docstring."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper
from typing import NoReturn

COMMANDS = (
    *("benchmark", "analyze", "compare", "report", "play", "pragmatics", "sweep"),
    *("data", "settings", "list", "check"),
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"refgame: {message} (see {self.prog} --help)\n")


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, TextIOWrapper):  # a pipe may not take every script
        sys.stdout.reconfigure(errors="backslashreplace")
    args = _parser().parse_args(arguments)
    try:
        return args.command.run(args) or 0
    except KeyboardInterrupt:
        print("refgame: interrupted; finished stages are kept", file=sys.stderr)
        return 130
    except Exception as error:
        from refgame_experiments.commands.mistakes import explain

        if args.traceback or not (explanation := explain(error)):
            raise
        print(f"refgame: {explanation}", file=sys.stderr)
        return 2


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="refgame", description="Reference games for speakers that adapt.")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"refgame_experiments.commands.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(command=module)
        module.add_options(command)
        command.add_argument("--traceback", action="store_true", help="show an error's traceback")
    return parser
