"""The `refgame` command. Each subcommand imports what it needs, so that `--help` is instant."""

import argparse
import dataclasses
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from refgame_agents.catalog import LISTENERS, SPEAKERS
from refgame_experiments.config import Benchmark

_NAME = "a built-in, file.py:Class or module:Class, with options as in 'baseline[top_p=0]'"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"refgame: {message} (see {self.prog} --help)\n")


def main(arguments: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(arguments)
    try:
        return args.run(args) or 0
    except KeyboardInterrupt:
        print("refgame: interrupted; finished stages are kept", file=sys.stderr)
        return 130
    except Exception as error:
        from refgame_experiments.mistakes import explain

        if args.traceback or not (explanation := explain(error)):
            raise
        print(f"refgame: {explanation}", file=sys.stderr)
        return 2


def _benchmark(args: argparse.Namespace) -> None:
    from refgame_agents.loader import split_commas
    from refgame_experiments.benchmark import run_benchmark
    from refgame_experiments.run_tables import run_tables

    given = {field.name: getattr(args, field.name) for field in dataclasses.fields(Benchmark)}
    given |= {"speakers": split_commas(args.speakers), "overrides": dict(args.overrides)}
    results = run_benchmark(Benchmark(**given), args.out or Path("runs", args.dataset))
    headline, *details = run_tables(results)
    for table in (*reversed(details), headline):  # the headline stays on screen
        table.print()


def _data(args: argparse.Namespace) -> None:
    from refgame_env.data import load_dataset
    from refgame_experiments.data_table import data_tables

    for table in data_tables(load_dataset(args.dataset)):
        table.print()


def _settings(args: argparse.Namespace) -> None:
    from refgame_agents.presets import PRESETS, preset
    from refgame_agents.settings import flatten
    from refgame_env.data import DATASETS
    from refgame_env.errors import require_one_of
    from refgame_experiments.table import Table

    require_one_of("dataset", args.dataset, DATASETS)
    columns = [flatten(preset(name, args.dataset)) for name in PRESETS]
    rows = [[name, *(str(column[name]) for column in columns)] for name in columns[0]]
    Table(f"Settings for {args.dataset}", ["Setting", *PRESETS], rows).print()


def _list(_: argparse.Namespace) -> None:
    from refgame_experiments.listing import print_zoo

    print_zoo()


def _check(args: argparse.Namespace) -> int:
    from refgame_experiments.check import check_agent

    return 0 if check_agent(args.name, args.dataset, args.preset) else 1


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, as in steering.steps=8, not {text!r}")
    return name.strip(), value.strip()


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="refgame", description="Reference games for speakers that adapt.")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    default = Benchmark()

    def command(
        name: str, run: object, summary: str, dataset: str | None
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(run=run)
        if dataset:
            sub.add_argument("--dataset", default=dataset, help=f"photobook or shapes ({dataset})")
        sub.add_argument("--traceback", action="store_true", help="show an error's whole traceback")
        return sub

    summary = "play speakers against listeners; bare, this is Table 3 of Takmaz et al. 2023"
    option = command("benchmark", _benchmark, summary, default.dataset).add_argument
    option(
        "--speakers",
        default=",".join(default.speakers),
        metavar="NAME,NAME,...",
        help=f"each is {_NAME}. Built-ins: {', '.join(SPEAKERS)} (%(default)s)",
    )
    option(
        "--listener",
        default=default.listener,
        metavar="NAME",
        help=f"{', '.join(LISTENERS)} or your own (%(default)s)",
    )
    option("--preset", default=default.preset, help="quick, default or paper (%(default)s)")
    option(
        "--seeds",
        type=int,
        default=default.seeds,
        metavar="COUNT",
        help="each seed trains its own models (%(default)s)",
    )
    option(
        "--split", default=default.split, help="train, val, test_seen or test_unseen (%(default)s)"
    )
    option("--limit", type=int, metavar="ROUNDS", help="play this many, evenly over the domains")
    option(
        "--previous",
        default=default.previous,
        help="human, or none to withhold the previous mention (%(default)s)",
    )
    option("--device", default=default.device, help="auto, cpu, cuda or mps (%(default)s)")
    option(
        "--set",
        dest="overrides",
        type=_assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change one setting; repeatable. `refgame settings` lists them",
    )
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

    command("data", _data, "describe a dataset, as in Table 1", default.dataset)
    command(
        "settings", _settings, "list every setting, with its value in each preset", default.dataset
    )
    command("list", _list, "describe the built-in speakers and listeners", None)
    option = command("check", _check, "try an agent on a few rounds", "shapes").add_argument
    option("name", metavar="NAME", help=_NAME)
    option("--preset", default="quick", help="quick, default or paper (%(default)s)")
    return parser
