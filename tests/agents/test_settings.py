"""Changing single settings by name."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import quick

from refgame_agents.presets import PRESETS, preset
from refgame_agents.settings import flatten, override
from refgame_env import RefgameError
from refgame_env.data import DATASETS

DEFAULT = preset("default", "photobook")
FLAT = flatten(DEFAULT)


@pytest.mark.parametrize("dataset", DATASETS)
@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_can_be_typed_in_as_overrides(name, dataset):
    wanted = preset(name, dataset)
    assert override(DEFAULT, {k: str(value) for k, value in flatten(wanted).items()}) == wanted


@quick
@given(st.sampled_from([k for k in FLAT if k.endswith(("hidden", "epochs"))]), st.integers(2, 999))
def test_an_override_changes_that_setting_alone(name, value):
    assert flatten(override(DEFAULT, {name: str(value)})) == FLAT | {name: value}
    assert flatten(DEFAULT) == FLAT


@quick
@given(st.sampled_from(list(FLAT)), st.text() | st.floats().map(str) | st.integers().map(str))
def test_any_value_is_taken_or_refused_in_one_line_that_names_the_setting(name, value):
    try:
        changed = flatten(override(DEFAULT, {name: value}))
    except RefgameError as error:
        assert str(error).startswith(f"{name} cannot be")
        assert "\n" not in str(error)
    else:
        assert changed | {name: FLAT[name]} == FLAT


@pytest.mark.parametrize(
    "change",
    [
        {"steering.steps": -1},
        {"steering.steps": "1.5"},
        {"steering.rate": "nan"},
        {"steering.rate": "inf"},
        {"top_p": 1.1},
        {"speaker.dropout": 1},
        {"listener.hidden": 0},
        {"precision": "float8"},
        {"steering": 3},
        {"simulator.embedding": 8},
    ],
    ids=str,
)
def test_nonsense_is_refused(change):
    with pytest.raises(RefgameError, match=next(iter(change))):
        override(DEFAULT, change)
