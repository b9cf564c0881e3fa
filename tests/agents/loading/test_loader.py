"""Agents by name: built-ins, options, and plug-ins from a file or a module."""

import json
import os
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import entries, quick, some_rounds, tiny_zoo

from refgame_agents import Listener, Speaker
from refgame_agents.loading import plugin_imports as neighbours
from refgame_agents.loading.loader import load
from refgame_agents.loading.names import split_commas
from refgame_env import RefgameError
from refgame_experiments.runs.match import play_match

PLUG_IN = """
from refgame_agents import Speaker

class Mine(Speaker):
    fingerprint = {fingerprint!r}

    def __init__(self, kit, times=1):
        self.times = times

    def speak(self, view):
        return [{word!r} * self.times] * len(view)
"""

BORROWER = """
from refgame_agents import Speaker

class Mine(Speaker):
    fingerprint = "1"

    def speak(self, view):
        {statement}
        return [helpers.WORD] * len(view)
"""


class Open(Speaker):
    def __init__(self, kit, **options):
        pass

    def speak(self, view):
        return []


OPEN = f"{__name__}:Open"
plain_values = st.integers() | st.floats(-1e9, 1e9) | st.booleans() | st.none()
values = plain_values | st.lists(plain_values, max_size=3) | st.text("ab =/:.", max_size=6)
options = st.dictionaries(st.sampled_from(["alpha", "top_p", "n2", "_x"]), values)


def written(source, options):
    return f"{source}[{', '.join(f'{name}={value!r}' for name, value in options.items())}]"


@pytest.fixture
def folder(tmp_path, monkeypatch, empty_home):
    """A user's working directory."""
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    for name in "mine", "helpers", "words":
        sys.modules.pop(name, None)


def said_by(name):
    zoo = tiny_zoo()
    match = play_match(zoo, load(Speaker, name), load(Listener, "blind"), some_rounds(zoo, 1))
    return json.loads(match.lines)["utterance"]


@quick
@given(options)
def test_written_options_arrive_as_they_were(options):
    assert load(Speaker, written(OPEN, options)).options == options


@quick
@given(st.lists(options, max_size=3))
def test_a_list_of_names_splits_between_names_and_not_between_options(variants):
    names = [written("rsa", options) for options in variants]
    assert split_commas(" , ".join(names) + ",") == names


@pytest.mark.parametrize("text", ["a, b", "smile :)", "(", "]"])
def test_a_quoted_option_may_hold_commas_and_brackets(text):
    name = written(OPEN, {"prompt": text, "alpha": 1})
    assert split_commas(f"{name},baseline") == [name, "baseline"]
    assert load(Speaker, name).options == {"prompt": text, "alpha": 1}


@quick
@given(st.text("[](){}=,'\" \n\\a1-", max_size=10))
def test_any_tail_on_a_name_is_understood_or_refused(tail):
    for name in f"baseline{tail}", f"baseline[top_p={tail}]":
        try:
            assert load(Speaker, name).cls is load(Speaker, "baseline").cls
        except RefgameError as error:
            assert "baseline" in str(error)


@pytest.mark.parametrize("value", ["{[]}", "{[]: 1}"])
def test_a_literal_that_python_cannot_build_is_refused(value):
    with pytest.raises(RefgameError, match="top_p cannot be"):
        load(Speaker, f"baseline[top_p={value}]")


def test_bare_words_are_values_and_never_code():
    loaded = load(Speaker, f"{OPEN}[a=true, b=none, c=word, d=exit(1)]").options
    assert loaded == {"a": True, "b": None, "c": "word", "d": "exit(1)"}


@pytest.mark.parametrize("fingerprint", [None, "1"])
@pytest.mark.parametrize("name", ["mine.py:Mine", "mine:Mine"])
def test_a_plug_in_plays_and_is_cached_only_with_a_fingerprint(folder, name, fingerprint):
    (folder / "mine.py").write_text(PLUG_IN.format(fingerprint=fingerprint, word="ho"))
    assert [said_by(n) for n in (name, name, f"{name}[times=2]")] == ["ho", "ho", "hoho"]
    assert len(entries(folder / "home", "match")) == (2 if fingerprint else 0)


@pytest.mark.parametrize("fingerprint", [None, "1"])
def test_an_edited_file_is_never_served_stale(folder, fingerprint):
    for word in "old", "new":
        (folder / "mine.py").write_text(PLUG_IN.format(fingerprint=fingerprint, word=word))
        os.utime(folder / "mine.py", (0, 0))  # as with two saves within a second
        assert said_by("mine.py:Mine") == word


def test_a_module_edited_after_its_import_does_not_poison_the_cache(folder):
    (folder / "mine.py").write_text(PLUG_IN.format(fingerprint="1", word="old"))
    assert said_by("mine:Mine") == "old"
    (folder / "mine.py").write_text(PLUG_IN.format(fingerprint="1", word="newer"))
    said_by("mine:Mine")  # a notebook still runs the old code
    del sys.modules["mine"]  # until it is restarted
    assert said_by("mine:Mine") == "newer"


def test_a_subclass_does_not_inherit_its_parents_fingerprint():
    class Parent(Open):
        fingerprint = "1"

    class Child(Parent):
        pass

    assert load(Speaker, Parent).key
    assert load(Speaker, Child).key is None


def test_a_file_may_import_its_neighbours_and_be_called_agents_py(folder):
    (folder / "lab [2]").mkdir()
    (folder / "lab [2]/mine.py").write_text(PLUG_IN.format(fingerprint=None, word="next door"))
    (folder / "lab [2]/agents.py").write_text("from mine import Mine")
    assert said_by("lab [2]/agents.py:Mine[times=1]") == "next door"


def write_borrower(folder, word, statement="import helpers"):
    folder.mkdir(exist_ok=True)
    (folder / "mine.py").write_text(BORROWER.format(statement=statement))
    (folder / "helpers.py").write_text(
        statement.replace("helpers", "words") + "\nWORD = words.WORD"
    )
    (folder / "words.py").write_text(f"WORD = {word!r}")


def test_each_folder_gets_its_own_neighbours_by_a_relative_import(folder):
    for name in "v1", "v2":
        write_borrower(folder / name, name, "from . import helpers")
    assert [said_by(f"{name}/mine.py:Mine") for name in ("v1", "v2")] == ["v1", "v2"]
    assert load(Speaker, "v1/mine.py:Mine").key != load(Speaker, "v2/mine.py:Mine").key


def test_a_neighbour_that_would_come_from_another_folder_is_refused(folder):
    for name in "v1", "v2":
        write_borrower(folder / name, name)
    load(Speaker, "v1/mine.py:Mine")  # which has yet to import its own
    with pytest.raises(RefgameError, match=r"means .*v1.helpers.py, not .*from \. import helpers"):
        load(Speaker, "v2/mine.py:Mine")
    assert said_by("v1/mine.py:Mine") == "v1"


def test_a_module_is_not_mistaken_for_that_of_an_earlier_directory(folder, monkeypatch):
    for name in "v1", "v2":
        (folder / name).mkdir()
        (folder / name / "mine.py").write_text(PLUG_IN.format(fingerprint=None, word=name))
    monkeypatch.chdir(folder / "v1")
    assert said_by("mine:Mine") == "v1"
    monkeypatch.chdir(folder / "v2")
    with pytest.raises(RefgameError, match=r"means .*v1.mine.py, not .*file.py:Class"):
        load(Speaker, "mine:Mine")
    assert said_by("mine.py:Mine") == "v2"


def test_a_neighbour_does_not_shadow_a_library(folder):
    plug_in = PLUG_IN.format(fingerprint="1", word="ho")
    (folder / "mine.py").write_text(f"import random, numpy{plug_in}")
    for name in "random", "numpy":
        (folder / f"{name}.py").write_text("1 / 0")
    assert said_by("mine.py:Mine") == "ho"


@pytest.mark.parametrize("name", ["mine.py:Mine", "mine:Mine"])
def test_an_edited_neighbour_is_never_served_stale(folder, name, monkeypatch):
    write_borrower(folder, "old")
    assert said_by(name) == "old"
    write_borrower(folder, "newer")
    assert load(Speaker, name).key is None  # this process still runs the old one
    monkeypatch.setattr(neighbours, "_first_checksums", {})  # until it is restarted
    del sys.modules["helpers"], sys.modules["words"]
    assert said_by(name) == "newer"
    assert len(entries(folder / "home", "match")) == 2


def test_options_that_print_alike_are_not_taken_for_the_same():
    class Weighted(Listener):
        fingerprint = "1"

        def __init__(self, kit, weights):
            self.weights = weights

        def listen(self, view):
            return self.weights[view.images]

    zoo, (one, other) = tiny_zoo(), np.eye(2000)[[500, 501]]
    assert repr(one) == repr(other)
    for weights in one, other:
        assert zoo.listener(Weighted, "sea", weights=weights).weights is weights
    assert load(Listener, Weighted, weights=[one]).key is None
    assert load(Listener, Weighted, weights={"a": [1, None]}).key


def test_an_option_given_twice_is_refused():
    with pytest.raises(RefgameError, match="alpha is given twice"):
        load(Speaker, "rsa[alpha=1,alpha=2]")
