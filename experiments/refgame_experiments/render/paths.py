"""Keeping the folders of a user's machine out of what they pass on."""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import PureWindowsPath
from typing import Any

from refgame_agents.loading.names import parse_name
from refgame_env.support.errors import RefgameError

_ABSOLUTE = re.compile(r"(?:~?/|[A-Za-z]:[/\\]|\\\\).+")
_FOLDERS_IN_PROSE = re.compile(r"""(?<![^\s"'(=])/(?:[^\s/]+/)+(?=[^\s/])""")


def path_shortener(results: Mapping[str, Any]) -> Callable[[str], str]:
    """A function that cuts each absolute path in a text down to its last part.

    Paths that the run names may hold spaces, and keep enough parts to stay apart.
    """
    named = set(_paths_in([results["benchmark"], results["settings"]]))
    endings = {path: _ending(path, named) for path in sorted(named, key=len, reverse=True)}

    def shorten(text: str) -> str:
        for path, ending in endings.items():
            text = re.sub(rf"(?<![\w.]){re.escape(path)}", ending, text)
        return _FOLDERS_IN_PROSE.sub("", text)

    return shorten


def map_texts(change: Callable[[str], str], value: Any) -> Any:
    """JSON-like data with `change` applied to each of its keys and strings."""
    if isinstance(value, dict):
        return {change(key): map_texts(change, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_texts(change, item) for item in value]
    return change(value) if isinstance(value, str) else value


def _paths_in(value: Any) -> Iterator[str]:
    """A string may be a path, or an agent written `LABEL=PATH:Class[option=PATH]`."""
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths_in(item)
    elif isinstance(value, str):
        try:
            source, options = parse_name(value)
        except RefgameError:
            source, options = value, {}
        yield from _paths_in(options)
        for text in source, source.partition("=")[2].strip():
            if _ABSOLUTE.fullmatch(text):
                yield re.sub(r":\w+$", "", text)


def _ending(path: str, named: set[str]) -> str:
    # A Windows path is split at either kind of slash.
    parts, others = PureWindowsPath(path).parts[1:], {PureWindowsPath(p).parts[1:] for p in named}
    count = 1
    while count < len(parts) and any(o[-count:] == parts[-count:] for o in others - {parts}):
        count += 1
    return "/".join(parts[-count:])
