"""The `refgame` command. A subcommand is a function of `commands`, described by its docstring."""

import argparse
import sys
from collections.abc import Callable, Sequence
from io import TextIOWrapper
from typing import NoReturn

from refgame_experiments.commands import cache, experiments, inspection, play, results
from refgame_experiments.commands.process import tune_process
from refgame_experiments.options import Traceback, add_options, call_with

COMMANDS: dict[str, Callable[..., int | None]] = {
    "benchmark": experiments.benchmark,
    "analyze": results.analyze,
    "compare": results.compare,
    "report": results.report,
    "play": play.play,
    "pragmatics": experiments.pragmatics,
    "sweep": experiments.sweep,
    "data": inspection.data,
    "settings": inspection.settings,
    "list": inspection.list_agents,
    "check": inspection.check,
    "cache": cache.cache,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"refgame: {message} (see {self.prog} --help)\n")


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, TextIOWrapper):  # a pipe may not take every script
        sys.stdout.reconfigure(errors="backslashreplace")
    args = _parser().parse_args(arguments)
    if arguments is None:  # otherwise the process is the caller's
        tune_process()
    try:
        return call_with(args.command, vars(args)) or 0
    except KeyboardInterrupt:
        print("refgame: interrupted; finished stages are kept", file=sys.stderr)
        return 130
    except (Exception, SystemExit) as error:
        from refgame_experiments.commands.mistakes import explain

        explanation = explain(error)
        if isinstance(error, SystemExit) and args.traceback:  # Python would show none for it
            raise RuntimeError(explanation) from error
        if args.traceback or not explanation:
            raise
        print(f"refgame: {explanation}", file=sys.stderr)
        return 2


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="refgame", description="Reference games for speakers that adapt.")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for name, function in COMMANDS.items():
        command = commands.add_parser(
            name, help=function.__doc__, description=function.__doc__, conflict_handler="resolve"
        )
        command.set_defaults(command=function, traceback=False)
        add_options(command, function)
        add_options(command, _every_command)
    return parser


def _every_command(traceback: Traceback = False) -> None:
    """Declares the options that all commands take. One that needs them declares them too."""
