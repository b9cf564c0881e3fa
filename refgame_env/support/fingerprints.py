"""Digests of settings and of code, from which cache keys are made."""

import ast
import hashlib
import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

_WITHOUT_EFFECT_ON_RESULTS = (
    "refgame_env.support.errors",
    "refgame_env.support.progress",
    "refgame_agents.loading.catalog",
)


def read_sources(*packages: str) -> dict[str, bytes]:
    """The text of each module of some packages, found without importing them."""
    sources = {}
    for package in packages:
        spec = find_spec(package)
        assert spec and spec.origin, package
        folder = Path(spec.origin).parent
        for path in folder.rglob("*.py"):
            module = ".".join([package, *path.relative_to(folder).with_suffix("").parts])
            sources[module.removesuffix(".__init__")] = path.read_bytes()
    return sources


# Read at start-up: a file that is edited during a run is not the code that the run uses.
SOURCES = read_sources("refgame_env", "refgame_agents", "refgame_experiments")


def digest(*parts: object) -> str:
    """The SHA-256 of values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def code_digest(*modules: str) -> str:
    """A digest of modules and of all of refgame's modules that they import, however indirectly.

    Comments, docstrings, layout and imports under `TYPE_CHECKING` do not count.
    """
    digests: dict[str, str] = {}
    pending = list(modules)
    while pending:
        module = pending.pop()
        if module not in digests and module not in _WITHOUT_EFFECT_ON_RESULTS:
            digests[module], imports = _parse(SOURCES[module])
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
    """A file's digest, and its imports as pairs: the module named, and one to fall back on."""
    tree = _Essentials().visit(ast.parse(source))
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module:
            imports += [(f"{node.module}.{alias.name}", node.module) for alias in node.names]
        elif isinstance(node, ast.Import):
            imports += [(alias.name, alias.name) for alias in node.names]
    return digest(ast.dump(tree)), imports
