"""From a name such as `rsa[alpha=3]`, `file.py:Class` or `module:Class` to a class and options."""

import importlib
import inspect
import os
import typing
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from numbers import Number
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from refgame_agents.base import Listener, Speaker
from refgame_agents.loading.catalog import LISTENERS, SPEAKERS
from refgame_agents.loading.names import parse_name
from refgame_agents.loading.plugin_imports import class_checksums
from refgame_agents.loading.plugins import import_plugin
from refgame_agents.loading.saved import SavedAgent, find_saved
from refgame_env.data.gallery import Gallery
from refgame_env.support.errors import RefgameError, require_integer, require_one_of
from refgame_env.support.fingerprints import code_digest, digest

Agent = TypeVar("Agent", Speaker, Listener)

_built_in_code = cache(code_digest)


@dataclass(frozen=True, repr=False)
class AgentSpec(Generic[Agent]):
    """An agent's class and options. Two are equal when they would build the same agent.

    A built-in's option of this type, such as `base: AgentSpec[Listener]`, takes an agent's name.
    """

    name: str = field(compare=False)
    """As it was typed."""
    short_name: str = field(compare=False)
    """A built-in's name or a plug-in's class, with no options and no path."""
    cls: type[Agent]
    options: Mapping[str, Any] = field(compare=False)
    written_options: str
    """Stands for the options in comparisons, as they may be arrays."""
    key: str | None
    """Stands for the agent in cache keys. None if what depends on it is not to be cached: a
    plug-in with no fingerprint, or a class or option with `caches_matches = False`."""
    seed: int | None = field(compare=False)
    """A listener's `[seed=N]`."""
    given_options: Mapping[str, Any] = field(compare=False)
    """The options before they were converted, as they are saved."""
    saved: SavedAgent | None = field(compare=False)
    """Where its weights are, if it was named by a folder."""

    def __repr__(self) -> str:
        return f"{self.cls.__module__}:{self.cls.__qualname__}{self.written_options}{self.seed}"

    @property
    def inner_agents(self) -> list["AgentSpec[Any]"]:
        """Those that its options name."""
        return _agents_among(self.options)

    @property
    def is_built_in(self) -> bool:
        """False if a plug-in has any part in it."""
        return _is_built_in(self.cls) and all(agent.is_built_in for agent in self.inner_agents)

    @property
    def has_domain(self) -> bool:
        """A listener that is built on another has a domain if that one has."""
        if self.saved:  # it is one listener, whatever it was trained on
            return False
        own = getattr(self.cls, "has_domain", False)
        return bool(own) or any(agent.has_domain for agent in self.inner_agents)

    @property
    def is_costly(self) -> bool:
        """Whether each round takes money or minutes, so that it plays only what was asked for."""
        own = getattr(self.cls, "costly", False)
        return bool(own) or any(agent.is_costly for agent in self.inner_agents)

    @property
    def depends_on_seed(self) -> bool:
        """One that is read from a file, as `lay[vocabulary=FILE]` is, is alike for every seed."""
        from_file = self.saved or any(self.options.get(name) for name in self.cls.file_options)
        return not from_file and getattr(self.cls, "depends_on_seed", False)

    def check_pairing(self, gallery: Gallery, has_domain: bool) -> None:
        self.cls.check_pairing(self.options, gallery, has_domain)
        for agent in self.inner_agents:
            agent.check_pairing(gallery, has_domain)

    def build(self, kit: Any) -> Agent:
        agent = self.cls(kit, **self.options)
        vars(agent).setdefault("kit", kit)  # `act` needs it, even if `__init__` did not keep it
        return agent

    def choices_seen_by(self, speaker: Speaker) -> Counter[str] | None:
        """By split, with any that it declares. None if nobody can know.

        That is so for a plug-in that has declared none and asked for none: it may have been
        trained elsewhere.
        """
        counted, declared = speaker.kit.choices_seen, speaker.choices_seen
        if self.saved:
            return counted + Counter(self.saved.description.choices_seen)
        if declared is not None:
            return counted + Counter(declared=require_integer("choices_seen", declared, least=0))
        return counted if self.is_built_in or counted.keys() - {"playing"} else None


class ListenerSpec(NamedTuple):
    """One listener: which agent it is, which domain it knows, and the seed that trained it."""

    agent: AgentSpec[Listener]
    domain: str | None
    seed: int


def load(base: type[Agent], name: str | Path | type[Agent], /, **options: Any) -> AgentSpec[Agent]:
    """Find a subclass of `base`, which is Speaker or Listener, and check its options."""
    role, saved = base.__name__.lower(), None
    name = os.fspath(name) if isinstance(name, os.PathLike) else name
    if isinstance(name, str):
        source, written_options = parse_name(name)
        options = written_options | options
        if saved := find_saved(source):
            if saved.description.role != role:
                raise RefgameError(f"{source} holds a {saved.description.role}, not a {role}")
            source, options = saved.description.name, saved.options | options
        built_ins = SPEAKERS if base is Speaker else LISTENERS
        if saved:  # a folder from elsewhere must not be able to name code to run
            require_one_of(f"saved {role}", source, built_ins)
        cls = _find_class(source, role, built_ins)
    else:
        source, cls = getattr(name, "__name__", repr(name)), name
        name = source
    # Errors name the source alone, as an option may hold a secret.
    if not (isinstance(cls, type) and issubclass(cls, base)):
        raise RefgameError(f"{source} is not a subclass of refgame_agents.{base.__name__}")
    if inspect.isabstract(cls):
        raise RefgameError(f"{source} must define {' and '.join(sorted(cls.__abstractmethods__))}")
    seed = None
    takes_seed = base is Listener and not saved
    if takes_seed and "seed" in options and "seed" not in inspect.signature(cls).parameters:
        seed = require_integer(f"{source}'s seed", options.pop("seed"), least=0)
    if saved:
        _refuse_plug_ins(saved.folder, cls, saved.options)
    given, options = options, _check_options(source, cls, options)
    objects = {} if _is_built_in(_constructor(cls)) else _objects_among(options)
    key = None if objects else _key(cls, options)
    written = repr(sorted((options | objects).items()))
    if saved:
        key, written = key and digest(key, saved.checksum), written + saved.checksum
    short_name = source.rpartition(":")[2]
    return AgentSpec(name, short_name, cls, options, written, key, seed, given, saved)


def role_of(name: str) -> type[Speaker] | type[Listener]:
    """A built-in name that both roles have, such as `rsa`, means the speaker."""
    if saved := find_saved(parse_name(name)[0]):
        return Speaker if saved.description.role == "speaker" else Listener
    cls = _find_class(parse_name(name)[0], "agent", LISTENERS | SPEAKERS)
    for role in Speaker, Listener:
        if isinstance(cls, type) and issubclass(cls, role):
            return role
    raise RefgameError(f"{name} must subclass refgame_agents.Speaker or refgame_agents.Listener")


def code_version(cls: type) -> list[str | list[str] | None]:
    """Digests of an agent's class and its parents. One is None if it is unclear what would run."""
    lineage = (c for c in cls.__mro__ if issubclass(c, Speaker | Listener))
    return [
        _built_in_code(c.__module__) if _is_built_in(c) else class_checksums(c) for c in lineage
    ]


def _is_built_in(code: object) -> bool:
    return getattr(code, "__module__", "").startswith("refgame_agents.")


def _constructor(cls: type) -> Any:
    return inspect.getattr_static(cls, "__init__")


def _agents_among(options: Mapping[str, Any]) -> list[AgentSpec[Any]]:
    return [value for value in options.values() if isinstance(value, AgentSpec)]


def _objects_among(options: dict[str, Any]) -> dict[str, str]:
    """The identities of options that `repr` may not tell apart, such as arrays and networks."""

    def is_plain(value: object) -> bool:
        if isinstance(value, list | tuple | set | dict):
            return all(map(is_plain, value.items() if isinstance(value, dict) else value))
        return isinstance(value, Number | str | bytes | Path | None)

    return {name: f"<{id(value)}>" for name, value in options.items() if not is_plain(value)}


def _check_options(name: str, cls: type, options: dict[str, Any]) -> dict[str, Any]:
    signature = inspect.signature(cls)
    try:
        signature.bind(None, **options)
    except TypeError as error:
        known = ", ".join(list(signature.parameters)[1:]) or "none"
        raise RefgameError(
            f"{name} cannot be built as Class(kit, **options): {error}; its options are: {known}"
        ) from None
    constructor = _constructor(cls)
    if not options or not _is_built_in(constructor):
        return options
    types = typing.get_type_hints(constructor, include_extras=True)
    checked = {}
    for option, value in options.items():
        try:
            checked[option] = _convert(value, types[option])
        except msgspec.ValidationError as error:
            raise RefgameError(f"{name}: {option} cannot be {value!r:.200}: {error}") from None
    return checked


def _role_taken_by(kind: Any) -> Any:
    """Speaker or Listener, if an option of this type takes an agent's name."""
    members = kind, *typing.get_args(kind)
    specs = [member for member in members if typing.get_origin(member) is AgentSpec]
    return typing.get_args(specs[0])[0] if specs else None


def _refuse_plug_ins(folder: Path, cls: type, options: Mapping[str, Any]) -> None:
    """A saved agent may come from anyone, so it cannot name code to run, nor a server to call."""
    types = typing.get_type_hints(_constructor(cls)) if options else {}
    if options.get("url"):
        raise RefgameError(f"{folder} names a server, which a saved agent may not")
    for option, value in options.items():
        if value and (role := _role_taken_by(types.get(option))):
            source, inner = parse_name(str(value))
            built_ins = SPEAKERS if role is Speaker else LISTENERS
            require_one_of(f"{option} in {folder}", source, built_ins)
            _refuse_plug_ins(folder, _find_class(source, option, built_ins), inner)


def _convert(value: Any, kind: Any) -> Any:
    if role := _role_taken_by(kind):
        return value and load(role, value)
    return msgspec.convert(value, kind, strict=False, dec_hook=_make)


def _make(kind: type, value: object) -> object:
    """An option with a class of its own, such as a prompt, is checked by its constructor."""
    return value if type(value) is kind else kind(value)


def _find_class(source: str, role: str, built_ins: Mapping[str, str]) -> Any:
    where, colon, class_name = built_ins.get(source, source).rpartition(":")
    if not (colon and where):
        raise RefgameError(
            f"unknown {role} {source!r}; choose from {', '.join(built_ins)}, "
            "or name your own as file.py:Class, module:Class or a saved agent's folder"
        )
    is_ours = where.startswith("refgame_agents.")
    module = importlib.import_module(where) if is_ours else import_plugin(where)
    if not hasattr(module, class_name):
        raise RefgameError(f"{where} defines no class {class_name!r}")
    return getattr(module, class_name)


def _key(cls: type, options: Mapping[str, Any]) -> str | None:
    if not all(getattr(part, "caches_matches", True) for part in (cls, *options.values())):
        return None
    # Not inherited: a subclass may rely on more than its parent's fingerprint covers.
    fingerprint = vars(cls).get("fingerprint")
    if not _is_built_in(cls) and fingerprint is None:
        return None
    code = [*code_version(cls), *(agent.key for agent in _agents_among(options))]
    if None in code:
        return None
    if _is_built_in(cls):  # a default may be defined outside the code that is digested
        _, *parameters = inspect.signature(cls).parameters.values()
        options = {parameter.name: parameter.default for parameter in parameters} | dict(options)
        # Left as numbers, so that a default of 6 is the same as a given 6.0.
        written = {k: v if type(v) in (int, float) else repr(v) for k, v in options.items()}
        return digest(cls.__qualname__, code, written)
    return digest(cls.__qualname__, repr(fingerprint), code, repr(sorted(options.items())))
