"""Importing a plug-in, from its file or its module."""

import importlib
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

from refgame_agents.loading.plugin_imports import (
    PREFIX,
    check_local_imports,
    refuse_namesake,
    root_of,
    spec_of,
)
from refgame_env.support.errors import RefgameError
from refgame_env.support.fingerprints import digest

plugin_files: set[str] = set()
"""The source files of the plug-ins loaded so far, so that an error can be traced to one."""


def import_plugin(where: str) -> ModuleType:
    """`where` is a file ending in .py, or a module's name."""
    if where.lower().endswith(".py"):
        path = Path(where).expanduser().resolve()
        if not path.is_file():
            raise RefgameError(f"there is no file {where}")
        _admit(path, path.parent)
        return _run(path, path.read_bytes())
    _allow_imports_from(Path.cwd())
    refuse_namesake(where.partition(".")[0], Path.cwd(), "name its file, as file.py:Class")
    if (spec := spec_of(where)) is None:
        raise RefgameError(f"there is no module {where!r}; name a file as path/to/file.py:Class")
    if spec.origin and spec.origin.endswith(".py"):
        _admit(Path(spec.origin), root_of(Path(spec.origin), spec.parent))
    return importlib.import_module(where)


@cache
def _run(path: Path, source: bytes) -> ModuleType:
    """Run a plug-in's file, once for each version of its text."""
    # Each folder is a package of its own, so `from . import helpers` cannot find another's.
    package = ModuleType(PREFIX + digest(str(path.parent))[:8])
    package.__path__ = [str(path.parent)]
    sys.modules.setdefault(package.__name__, package)
    module = ModuleType(PREFIX + digest(str(path))[:8])
    module.__file__, module.__package__ = str(path), package.__name__
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec"), vars(module))
    return module


def _admit(file: Path, folder: Path) -> None:
    plugin_files.add(str(file))
    _allow_imports_from(folder)
    check_local_imports(file, folder)


def _allow_imports_from(folder: Path) -> None:
    # Last, so that a user's `random.py` cannot shadow a library.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
