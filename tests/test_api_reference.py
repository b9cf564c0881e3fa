"""The reference lists every exported name, and only names and parameters that exist."""

import inspect
import re
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

from refgame_agents.loading.catalog import LISTENERS, SPEAKERS
from refgame_env import RefgameError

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


@pytest.mark.parametrize("module", ["refgame_env", "refgame_agents", "refgame_agents.sb3"])
def test_every_public_class_documents_its_parameters(module):
    exported = [getattr(import_module(module), name) for name in import_module(module).__all__]
    built_ins = map(resolve_name, [*SPEAKERS.values(), *LISTENERS.values()])
    classes = [*exported, *built_ins] if module == "refgame_agents" else exported
    lacking = [
        f"{cls.__name__}.{name}"
        for cls in classes
        if inspect.isclass(cls) and not issubclass(cls, RefgameError)
        for name in inspect.signature(cls).parameters
        if not any(re.search(rf"^ +\**{name}:", c.__doc__ or "", re.MULTILINE) for c in cls.__mro__)
    ]
    assert not lacking
