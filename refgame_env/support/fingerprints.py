"""Digests of settings and of code, from which cache keys are made."""

import ast
import hashlib
import json
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

_WITHOUT_EFFECT_ON_RESULTS = (
    "refgame_env.support.errors",
    "refgame_env.support.progress",
    "refgame_agents.loading.catalog",
)


class SourceFile(NamedTuple):
    path: Path
    modified: int
    text: bytes


def read_sources(*packages: str) -> dict[str, SourceFile]:
    """The file of each module of some packages, found without importing them."""
    sources = {}
    for package in packages:
        spec = find_spec(package)
        assert spec and spec.origin, package
        folder = Path(spec.origin).parent
        for path in folder.rglob("[!.]*.py"):  # not an editor's lock file, such as .#kit.py
            module = ".".join([package, *path.relative_to(folder).with_suffix("").parts])
            source = SourceFile(path, path.stat().st_mtime_ns, path.read_bytes())
            sources[module.removesuffix(".__init__")] = source
    return sources


# Read at start-up: a file that is edited after its import is not the code that the run uses.
SOURCES = read_sources("refgame_env", "refgame_agents", "refgame_experiments")
_imported_unedited: set[str] = set()


def edited_module() -> str | None:
    """A module whose file changed between start-up and its import. Its digest is then wrong."""
    for module in (SOURCES.keys() & sys.modules.keys()) - _imported_unedited:
        path, modified, _ = SOURCES[module]
        if not path.exists() or path.stat().st_mtime_ns != modified:
            return module
        _imported_unedited.add(module)
    return None


def digest(*parts: object) -> str:
    """The SHA-256 of values that JSON can hold. Equal numbers, as 0 and 0.0, count as equal."""
    values = json.loads(json.dumps(parts), parse_float=_simplest_number)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _simplest_number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


def code_digest(*modules: str) -> str:
    """A digest of modules and of all of refgame's modules that they import, however indirectly.

    Comments, docstrings, layout and imports under `TYPE_CHECKING` do not count.
    """
    digests: dict[str, str] = {}
    pending = list(modules)
    while pending:
        module = pending.pop()
        if module not in digests and module not in _WITHOUT_EFFECT_ON_RESULTS:
            digests[module], imports = _parse(SOURCES[module].text)
            imported = (inner if inner in SOURCES else outer for inner, outer in imports)
            pending.extend(name for name in imported if name in SOURCES)
    return digest(digests)


class _Essentials(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_If(self, node: ast.If) -> ast.AST | None:
        return None if ast.unparse(node.test) == "TYPE_CHECKING" else self.generic_visit(node)


@cache
def _parse(source: bytes) -> tuple[str, list[tuple[str, str]]]:
    """A file's digest and its imports. `from a import b` gives ("a.b", "a"), as b may be either."""
    tree = _Essentials().visit(ast.parse(source))
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module:
            imports += [(f"{node.module}.{alias.name}", node.module) for alias in node.names]
        elif isinstance(node, ast.Import):
            imports += [(alias.name, alias.name) for alias in node.names]
    return digest(_outline(tree)), imports


def _outline(node: object) -> object:
    """A syntax tree as plain lists. Empty fields are left out, as Python's versions add some."""
    if isinstance(node, ast.JoinedStr):  # some versions pad an f-string with empty strings
        return ["f", *(_outline(part) for part in node.values if vars(part)["value"] != "")]
    if isinstance(node, list):
        return [_outline(item) for item in node]
    if isinstance(node, ast.AST) and not isinstance(node, ast.Constant):
        parts = {name: _outline(part) for name, part in ast.iter_fields(node) if part}
        return type(node).__name__, parts
    return repr(getattr(node, "value", node))
