"""Agents by name: built-ins, options, and plug-ins from a file or a module."""

import json
import os
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import entries, quick, some_rounds, tiny_zoo

from refgame_agents import Listener, Speaker
from refgame_agents.loader import load, split_commas
from refgame_env import RefgameError
from refgame_experiments.match import play_match

PLUG_IN = """
from refgame_agents import Speaker

class Mine(Speaker):
    fingerprint = {fingerprint!r}

    def __init__(self, kit, times=1):
        self.times = times

    def speak(self, view):
        return [{word!r} * self.times] * len(view)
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
    sys.modules.pop("mine", None)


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
