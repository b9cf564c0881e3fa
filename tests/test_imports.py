"""Imports run one way, and torch loads only when it is needed."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = {
    "refgame_env": "refgame_env",
    "agents": "refgame_agents",
    "experiments": "refgame_experiments",
}


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("level", range(3), ids=list(PACKAGES))
def test_imports_run_one_way(level):
    paths = (ROOT / list(PACKAGES)[level]).rglob("*.py")
    imported = {package for path in paths for package in imported_packages(path)}
    assert imported & set(PACKAGES.values()) == set(list(PACKAGES.values())[: level + 1])


def test_the_environments_and_the_commands_help_need_no_torch():
    program = """
import sys
import refgame_env
from refgame_experiments import cli
refgame_env.shapes_v0.parallel_env().reset(seed=0)
try:
    cli.main(["benchmark", "--help"])
finally:
    print("torch" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "--speakers" in printed
    assert printed.split()[-1] == "False"
