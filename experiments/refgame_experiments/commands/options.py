"""Options that several subcommands take."""

import dataclasses
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

AGENT_NAME = "a built-in, file.py:Class or module:Class, with options as in 'baseline[top_p=0]'"


def add_dataset(parser: ArgumentParser, default: str = "photobook") -> None:
    summary = "photobook, shapes, shapeworld or a folder of your own (%(default)s)"
    parser.add_argument("--dataset", default=default, help=summary)


def add_preset(parser: ArgumentParser, default: str = "default") -> None:
    parser.add_argument("--preset", default=default, help="quick, default or paper (%(default)s)")


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or mps (%(default)s)")


def add_seeds(parser: ArgumentParser) -> None:
    summary = "each seed trains its own models (%(default)s)"
    parser.add_argument("--seeds", type=int, default=1, metavar="COUNT", help=summary)
    summary = "seeds count from here (%(default)s)"
    parser.add_argument("--first-seed", type=int, default=0, metavar="SEED", help=summary)


def add_overrides(parser: ArgumentParser, listed: str = "`refgame settings` lists them") -> None:
    parser.add_argument(
        "--set",
        dest="overrides",
        type=_assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help=f"change one setting; repeatable. {listed}",
    )


def names(text: str) -> list[str]:
    """The type of an option that is written NAME,NAME,..."""
    from refgame_agents.loading.names import split_commas  # too slow for --help

    return split_commas(text)


def fields_of(config: type, args: Namespace) -> dict[str, Any]:
    """The options that are fields of a dataclass."""
    given = {field.name: getattr(args, field.name) for field in dataclasses.fields(config)}
    return given | {"overrides": dict(args.overrides)} if "overrides" in given else given


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"write NAME=VALUE, as in steering.steps=8, not {text!r}")
    return name.strip(), value.strip()
