"""From a name such as `rsa[alpha=3]`, `file.py:Class` or `module:Class` to a class and options."""

import ast
import hashlib
import importlib
import importlib.util
import inspect
import re
import sys
import typing
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar

import msgspec

from refgame_agents.base import Listener, Speaker
from refgame_agents.catalog import LISTENERS, SPEAKERS
from refgame_env.errors import RefgameError
from refgame_env.fingerprints import code_digest, digest

Agent = TypeVar("Agent", Speaker, Listener)

plugin_files: set[str] = set()
"""The source files of the plug-ins loaded so far, so that an error can be traced to one."""

_NAME = re.compile(r"(?P<source>.+?)(\[(?P<options>[^/\\\]]*=.*|[\w\s,]*)\])?")
_QUOTED_VALUE_OR_CHARACTER = re.compile(r"""=\s*'[^']*'|=\s*"[^"]*"|.""", re.DOTALL)
_WORDS = {"true": True, "false": False, "none": None}


@dataclass(frozen=True)
class Recipe(Generic[Agent]):
    """Two are equal when they would build the same agent."""

    name: str = field(compare=False)
    cls: type[Agent]
    options: Mapping[str, Any] = field(compare=False)
    written_options: str
    """Stands for the options in comparisons, as they may be arrays."""
    key: str | None
    """Identifies the agent's behaviour in cache keys. None for a plug-in with no fingerprint,
    and where the class or an option's value has `caches_matches = False`."""

    def build(self, kit: Any) -> Agent:
        agent = self.cls(kit, **self.options)
        vars(agent).setdefault("kit", kit)  # `act` needs it, even if `__init__` did not keep it
        return agent


def load(base: type[Agent], name: str | type[Agent], **options: Any) -> Recipe[Agent]:
    """Find a subclass of `base`, which is Speaker or Listener, and check its options."""
    if isinstance(name, str):
        source, written_options = _parse(name)
        options = written_options | options
        cls = _find_class(source, base.__name__.lower(), SPEAKERS if base is Speaker else LISTENERS)
    else:
        name, cls = getattr(name, "__name__", repr(name)), name
    if not (isinstance(cls, type) and issubclass(cls, base)):
        raise RefgameError(f"{name} is not a subclass of refgame_agents.{base.__name__}")
    if inspect.isabstract(cls):
        raise RefgameError(f"{name} must define {' and '.join(sorted(cls.__abstractmethods__))}")
    options = _check_options(name, cls, options)
    return Recipe(name, cls, options, repr(sorted(options.items())), _key(cls, options))


def role_of(name: str) -> type[Speaker] | type[Listener]:
    cls = _find_class(_parse(name)[0], "agent", SPEAKERS | LISTENERS)
    for role in Speaker, Listener:
        if isinstance(cls, type) and issubclass(cls, role):
            return role
    raise RefgameError(f"{name} must subclass refgame_agents.Speaker or refgame_agents.Listener")


def split_commas(text: str) -> list[str]:
    """Split at the commas outside brackets and quotes, dropping empty parts."""
    parts, depth = [""], 0
    for piece in _QUOTED_VALUE_OR_CHARACTER.findall(text):
        depth += (piece in ("[", "(")) - (piece in ("]", ")"))
        if piece == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += piece
    return [part.strip() for part in parts if part.strip()]


def _is_built_in(code: object) -> bool:
    return getattr(code, "__module__", "").startswith("refgame_agents.")


def _parse(name: str) -> tuple[str, dict[str, Any]]:
    match = _NAME.fullmatch(name.strip())
    if not match:
        raise RefgameError(f"{name!r} is not an agent's name")
    options = {}
    for part in split_commas(match["options"] or ""):
        option, equals, value = map(str.strip, part.partition("="))
        if not equals:
            raise RefgameError(f"{name}: write each option as name=value, not {part!r}")
        try:
            options[option] = ast.literal_eval(value)
        except (ValueError, SyntaxError, TypeError):
            options[option] = _WORDS.get(value.lower(), value)
    return match["source"], options


def _check_options(name: str, cls: type, options: dict[str, Any]) -> dict[str, Any]:
    signature = inspect.signature(cls)
    try:
        signature.bind(None, **options)
    except TypeError as error:
        known = ", ".join(list(signature.parameters)[1:]) or "none"
        raise RefgameError(
            f"{name} cannot be built as Class(kit, **options): {error}; its options are: {known}"
        ) from None
    constructor = inspect.getattr_static(cls, "__init__")
    if not options or not _is_built_in(constructor):
        return options
    types = typing.get_type_hints(constructor, include_extras=True)
    checked = {}
    for option, value in options.items():
        try:
            checked[option] = msgspec.convert(value, types[option], strict=False, dec_hook=_make)
        except msgspec.ValidationError as error:
            raise RefgameError(f"{name}: {option} cannot be {value!r:.200}: {error}") from None
    return checked


def _make(kind: type, value: object) -> object:
    """An option with a class of its own, such as a prompt, is checked by its constructor."""
    return value if type(value) is kind else kind(value)


def _find_class(source: str, role: str, built_ins: Mapping[str, str]) -> Any:
    where, colon, class_name = built_ins.get(source, source).rpartition(":")
    if not (colon and where):
        raise RefgameError(
            f"unknown {role} {source!r}; choose from {', '.join(built_ins)}, "
            "or name your own as file.py:Class or module:Class"
        )
    if where.lower().endswith(".py"):
        path = Path(where).expanduser().resolve()
        if not path.is_file():
            raise RefgameError(f"there is no file {where}")
        module = _import_file(path, path.read_bytes())
    else:
        module = _import_module(where)
    if not hasattr(module, class_name):
        raise RefgameError(f"{where} defines no class {class_name!r}")
    return getattr(module, class_name)


@cache
def _import_file(path: Path, source: bytes) -> ModuleType:
    """Run a plug-in's file, once for each version of its text."""
    plugin_files.add(str(path))
    _allow_imports_from(path.parent)
    module = ModuleType(f"refgame_plugin_{digest(str(path))[:8]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec"), vars(module))
    return module


def _import_module(name: str) -> ModuleType:
    if name.startswith("refgame_agents."):
        return importlib.import_module(name)
    _allow_imports_from(Path.cwd())
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        spec = None
    if spec is None:
        raise RefgameError(f"there is no module {name!r}; name a file as path/to/file.py:Class")
    plugin_files.add(str(spec.origin))
    return importlib.import_module(name)


def _allow_imports_from(folder: Path) -> None:
    # Last, so that a user's `random.py` cannot shadow a library.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _key(cls: type, options: Mapping[str, Any]) -> str | None:
    if not all(getattr(part, "caches_matches", True) for part in (cls, *options.values())):
        return None
    # Not inherited: a parent's fingerprint does not vouch for its subclass.
    fingerprint = vars(cls).get("fingerprint")
    if not _is_built_in(cls) and fingerprint is None:
        return None
    code = [_source_digest(c) for c in cls.__mro__ if issubclass(c, Speaker | Listener)]
    if _is_built_in(cls):  # a default may be defined outside the code that is digested
        _, *parameters = inspect.signature(cls).parameters.values()
        options = {parameter.name: parameter.default for parameter in parameters} | dict(options)
    return digest(cls.__qualname__, repr(fingerprint), code, repr(sorted(options.items())))


@cache  # the class goes on running its old code when its file is edited
def _source_digest(cls: type) -> str | None:
    if _is_built_in(cls):
        return code_digest(cls.__module__)
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    return hashlib.sha256(Path(file).read_bytes()).hexdigest() if file else None
