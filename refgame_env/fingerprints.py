"""Digests of settings and of code, from which cache keys are made."""

import ast
import hashlib
import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

_OWN_PACKAGES = ("refgame_env", "refgame_agents", "refgame_experiments")
_WITHOUT_EFFECT_ON_RESULTS = (
    "refgame_env.errors",
    "refgame_env.progress",
    "refgame_agents.catalog",
)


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
            digests[module], imported = _read(module)
            pending.extend(imported)
    return digest(digests)


class _Essentials(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_If(self, node: ast.If) -> ast.AST | None:
        return None if ast.unparse(node.test) == "TYPE_CHECKING" else self.generic_visit(node)


@cache
def _read(module: str) -> tuple[str, list[str]]:
    """One module's digest, and the modules of ours that it imports."""
    path = _source_path(module)
    assert path, module
    tree = _Essentials().visit(ast.parse(path.read_bytes()))
    imported = []
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module:
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                imported.append(submodule if _source_path(submodule) else node.module)
        elif isinstance(node, ast.Import):
            imported.extend(alias.name for alias in node.names)
    return digest(ast.dump(tree)), [name for name in imported if _source_path(name)]


@cache
def _source_path(module: str) -> Path | None:
    """Where one of our modules lies, found without importing it."""
    package, *inner = module.split(".")
    spec = find_spec(package) if package in _OWN_PACKAGES else None
    if spec is None or spec.origin is None:
        return None
    stem = Path(spec.origin).parent.joinpath(*inner)
    return next((p for p in (stem / "__init__.py", stem.with_suffix(".py")) if p.is_file()), None)
