"""A plug-in's local imports: the user's own modules that it relies on."""

import ast
import hashlib
import sys
from collections.abc import Iterator
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path

from refgame_env.support.errors import RefgameError
from refgame_env.support.fingerprints import SOURCES

PREFIX = "refgame_plugin_"
"""Of the names made up for a plug-in's file and for its folder."""

_first_checksums: dict[Path, str] = {}


def check_local_imports(file: Path, folder: Path) -> None:
    """Before a plug-in runs: note their versions, and refuse any whose name is taken."""
    for path, names in _local_imports(file, folder).items():
        _first_checksums.setdefault(path, _checksum(path))
        for name in names:
            refuse_namesake(name, folder, f"write `from . import {name}`")


def refuse_namesake(name: str, folder: Path, cure: str) -> None:
    """Python keeps one module for each name, and would silently serve another folder's."""
    places = folder / f"{name}.py", folder / name
    own = [path.resolve() for path in places if path.is_file() or any(path.glob("*.py"))]
    if own and (found := _users_module(name)) and not any(map(found.is_relative_to, own)):
        raise RefgameError(f"{name!r} already means {found}, not {own[0]}; {cure}, or rename one")


def class_checksums(cls: type) -> list[str] | None:
    """Of its file and local imports. None once one is edited, as either version may run."""
    module = sys.modules.get(cls.__module__)
    file = Path(getattr(module, "__file__", None) or "")
    if not (module and file.is_file()):  # as in a notebook
        return []
    now = {
        path: _checksum(path) for path in _local_imports(file, root_of(file, module.__package__))
    }
    if any(_first_checksums.setdefault(path, now[path]) != now[path] for path in now):
        return None
    return [_own_checksum(cls, file), *now.values()]


@cache  # the class goes on running its old code when its file is edited
def _own_checksum(cls: type, file: Path) -> str:
    return _checksum(file)


def _checksum(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def _local_imports(file: Path, folder: Path) -> dict[Path, set[str]]:
    """The files in `folder` that it imports, however indirectly, with any top-level name used."""
    found: dict[Path, set[str]] = {}
    pending = [file]
    while pending:
        importer = pending.pop()
        for level, parts in _imports(importer):
            start = importer.joinpath(*[".."] * level).resolve() if level else folder
            places = [start.joinpath(*parts[:end]) for end in range(1, len(parts) + 1)]
            paths = [p for at in places for p in (Path(f"{at}.py"), at / "__init__.py")]
            for path in filter(Path.is_file, paths):
                if path != file and (level or _users_module(parts[0])):
                    pending += [] if path in found else [path]
                    found.setdefault(path, set()).update([] if level else parts[:1])
    return found


def _imports(file: Path) -> Iterator[tuple[int, list[str]]]:
    """Each import's leading dots and dotted name, wherever in the file it stands."""
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # running the file reports it
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = node.module.split(".") if node.module else []
            yield from ((node.level, [*module, alias.name]) for alias in node.names)


def _users_module(name: str) -> Path | None:
    """Where a top-level name leads, unless that is nowhere or to a library."""
    spec = None if name in sys.stdlib_module_names or name in SOURCES else spec_of(name)
    place = spec and (spec.origin or next(iter(spec.submodule_search_locations or []), None))
    if not place or {"site-packages", "dist-packages"} & set(Path(place).parts):
        return None
    return Path(place).resolve()


def spec_of(name: str) -> ModuleSpec | None:
    try:
        return find_spec(name)
    except (ImportError, ValueError):
        return None


def root_of(file: Path, package: str | None) -> Path:
    """The folder in which a module's absolute imports are found."""
    depth = sum(not part.startswith(PREFIX) for part in package.split(".")) if package else 0
    return file.absolute().parents[depth]
