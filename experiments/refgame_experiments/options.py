"""Options, each declared once: as an annotated parameter of a function or field of a dataclass.

    limit: Annotated[int | None, Option("play this many", "ROUNDS", least=1)] = None

The type decides how an option is written on the command line. Imports are kept light, so that
`--help` is instant.
"""

import inspect
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin


@dataclass(frozen=True)
class Option:
    """What an option's type and default do not say.

    Args:
        help: One line for `--help`, which adds the default.
        metavar: Stands for the value in `--help`.
        flag: How it is written, if not as its name with hyphens.
        least: The smallest whole number that it takes.
        group: The heading that `--help` lists it under.
        adds: Whether a list that is given twice grows. Otherwise the last one counts.
    """

    help: str = ""
    metavar: str | None = None
    flag: str | None = None
    least: int | None = None
    group: str | None = None
    adds: bool = False


AGENT_NAME = "a built-in, file.py:Class or module:Class, with options as in 'baseline[top_p=0]'"

Dataset = Annotated[
    str,
    Option(
        "photobook, photobook-novel, colors, icca, tangrams, shapes, shapeworld or a folder", "NAME"
    ),
]
Preset = Annotated[str, Option("quick, default or paper", "NAME")]
Device = Annotated[str, Option("auto, cpu, cuda, cuda:N or mps", "NAME")]
Seeds = Annotated[int, Option("each seed trains its own models", "COUNT", least=1)]
FirstSeed = Annotated[int, Option("seeds count from here", "SEED", least=0)]
Overrides = Annotated[
    Mapping[str, Any],
    Option("change one setting; repeatable. `refgame settings` lists them", flag="--set"),
]
Traceback = Annotated[bool, Option("show an error's traceback")]


def check_options(config: object) -> None:
    """Refuse a dataclass's numbers that are below their `least`."""
    from refgame_env.support.errors import require_integer

    for parameter, _, option in _declared(type(config)):
        value = getattr(config, parameter.name)
        if option.least is not None and not (value is None and parameter.default is None):
            require_integer(_flag(parameter, option), value, option.least)


def add_options(parser: ArgumentParser, function: Callable[..., Any]) -> None:
    """A parameter without a default is positional, and a dataclass brings its fields."""
    groups: dict[str | None, Any] = {None: parser}
    for parameter, kind, option in _declared(function):
        if is_dataclass(kind):
            add_options(parser, kind)  # type: ignore[arg-type]
        elif parameter.default is parameter.empty:
            many = {"nargs": "+", "type": get_args(kind)[0]} if get_args(kind) else {"type": kind}
            parser.add_argument(parameter.name, metavar=option.metavar, help=option.help, **many)
        else:
            if option.group not in groups:
                groups[option.group] = parser.add_argument_group(option.group)
            groups[option.group].add_argument(
                _flag(parameter, option),
                dest=parameter.name,
                default=SUPPRESS,
                help=(option.help + _shown(parameter.default)).replace("%", "%%"),
                **_syntax(kind, option, parameter.default),
            )


def call_with(function: Callable[..., Any], given: Mapping[str, Any]) -> Any:
    """Call a function, or make a dataclass, with what the parser of `add_options` has read."""
    arguments = {}
    for parameter, kind, _ in _declared(function):
        if is_dataclass(kind):
            arguments[parameter.name] = call_with(kind, given)  # type: ignore[arg-type]
        elif parameter.name in given:
            value = given[parameter.name]
            arguments[parameter.name] = dict(value) if get_origin(kind) is Mapping else value
    return function(**arguments)


def _declared(function: Callable[..., Any]) -> Iterator[tuple[inspect.Parameter, Any, Option]]:
    """Each parameter, with its type and its `Option`. Of a union, the first type counts."""
    for parameter in inspect.signature(function).parameters.values():
        kind, option = parameter.annotation, Option()
        if get_origin(kind) is Annotated:
            kind, *_, option = get_args(kind)
        if get_origin(kind) in (Union, UnionType):
            kind = get_args(kind)[0]
        yield parameter, kind, option


def _flag(parameter: inspect.Parameter, option: Option) -> str:
    prefix = "--no-" if parameter.default is True else "--"
    return option.flag or prefix + parameter.name.replace("_", "-")


def _syntax(kind: Any, option: Option, default: object) -> dict[str, Any]:
    if kind is bool:
        return {"action": "store_false" if default else "store_true"}
    if get_origin(kind) is Mapping:
        return {"action": "append", "type": _assignment, "metavar": "NAME=VALUE"}
    if get_origin(kind) is Sequence:
        action = "extend" if option.adds else "store"
        return {"action": action, "type": _names, "metavar": option.metavar or "NAME,NAME,..."}
    return {"type": kind, "metavar": option.metavar}


def _shown(default: object) -> str:
    if isinstance(default, tuple) and default:
        return f" ({','.join(default)})"
    return f" ({default})" if type(default) in (str, int, float) else ""


def _names(text: str) -> list[str]:
    from refgame_agents.loading.names import split_commas

    return split_commas(text)


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"write NAME=VALUE, as in steering.steps=8, not {text!r}")
    return name.strip(), value.strip()
