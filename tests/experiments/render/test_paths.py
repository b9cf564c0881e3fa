"""Shortening the paths that a run names."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import quick

from refgame_experiments.render.paths import path_shortener


def shortened(*names):
    shorten = path_shortener({"benchmark": {"speakers": names}, "settings": {}})
    return list(map(shorten, names))


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("/home/a b/my data", "my data"),
        ("/home/a, b/x.py:Mine[top_p=0]", "x.py:Mine[top_p=0]"),
        ("mine=/home/a b/saved", "mine=saved"),
        ("lay[vocabulary='/home/a b/words.txt',seed=1]", "lay[vocabulary='words.txt',seed=1]"),
        (r"C:\Users\A B\x.py:Mine", "x.py:Mine"),
        ("~/work/x.py:Mine", "x.py:Mine"),
        ("vlm[model=org/name,url=http://localhost:8000/v1/chat]",) * 2,
        ("plugins/x.py:Mine",) * 2,
    ],
)
def test_only_a_paths_last_part_is_left(name, shown):
    assert shortened(name) == [shown]


@quick
@given(st.sets(st.lists(st.sampled_from(["a", "b", "a b"]), min_size=1, max_size=3).map(tuple)))
def test_different_files_keep_different_names(places):
    names = shortened(*(f"/home/secret/{'/'.join(place)}/x.py:Mine" for place in places))
    assert len(set(names)) == len(places)
    assert not any(name.startswith(("/", "home")) for name in names)
