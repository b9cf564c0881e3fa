"""The reference lists every exported name, and only names and parameters that exist."""

import inspect
import re
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
SECTIONS = dict(section.split("\n", 1) for section in PAGE.split("\n## ")[1:])


def listed(module):
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", SECTIONS[module], re.MULTILINE))
    return re.findall(r"`([\w.]+)(?:\((.*?)\))?`", first_cells)


@pytest.mark.parametrize("module", SECTIONS)
def test_the_reference_matches_the_code(module):
    assert {name for name, _ in listed(module)} >= set(
        getattr(import_module(module), "__all__", ())
    )
    for name, written in listed(module):
        found = resolve_name(f"{module}.{name}")
        if parameters := re.findall(r"\w+", written):
            actual = [p for p in inspect.signature(found).parameters if p != "self"]
            assert parameters == actual[: len(parameters)], name
