"""The environments under the libraries' own checkers, registries, wrappers and trainers."""

import re
from pathlib import Path

import gymnasium
import numpy as np
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import vector as vector_wrappers
from pettingzoo import test as pettingzoo_test
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env as sb3_check_env
from stable_baselines3.common.vec_env import VecMonitor

import refgame_env as rg
from refgame_env import shapes_v0
from refgame_env.sb3 import ListenerVecEnv, SpeakerVecEnv

# Advice that does not fit a game of two different roles with Dict observations.
pytestmark = pytest.mark.filterwarnings(
    "ignore::UserWarning:pettingzoo.test.api_test",
    "ignore:Your observation .* has an unconventional shape",
)

SMALL = {"split": "val", "domain": "food"}


class First:
    def listen(self, view):
        return np.zeros(view.images.shape)


ROLES = {"Speaker": {"listener": First()}, "Listener": {}}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"rounds_per_episode": 4, "previous": "own", "observation": "pixels", "picture_size": 8},
        {"repetitions": 2},
    ],
)
def test_pettingzoo_api_and_seeding(options, capsys):
    options = SMALL | options
    pettingzoo_test.parallel_api_test(shapes_v0.parallel_env(**options))
    pettingzoo_test.parallel_api_test(rg.EqualSpaces(shapes_v0.parallel_env(**options)))
    pettingzoo_test.api_test(shapes_v0.env(**options))
    pettingzoo_test.parallel_seed_test(lambda: shapes_v0.parallel_env(**options))
    pettingzoo_test.seed_test(lambda: shapes_v0.env(**options))
    assert capsys.readouterr().out.count("Passed") == 3


def test_pettingzoo_max_cycles_and_rendering(capsys):
    pettingzoo_test.max_cycles_test(shapes_v0)
    pettingzoo_test.render_test(shapes_v0.env)
    assert "target" in capsys.readouterr().out, "the human mode prints"


def test_pettingzoo_registry():
    assert isinstance(pettingzoo.make("aec", "refgame/shapes_v0"), rg.ReferenceAECEnv)
    env = pettingzoo.make("parallel", "refgame/shapes-v0", max_cycles=3, **SMALL)
    assert (type(env), env.max_cycles) == (rg.ReferenceParallelEnv, 3)
    assert pettingzoo.spec("aec", "refgame/photobook-v0").entry_point.endswith("photobook_v0:env")


@pytest.mark.parametrize(
    "options", [{}, {"observation": "indices"}, {"observation": "pixels"}, {"repetitions": 2}]
)
@pytest.mark.parametrize("role", ROLES)
def test_gymnasium_and_sb3_checkers(role, options):
    env = gymnasium.make(f"refgame/{role}-v0", dataset="shapes", **options, **ROLES[role], **SMALL)
    check_env(env.unwrapped)
    sb3_check_env(env)
    assert env.reset(seed=0)[0] in env.observation_space


@pytest.mark.parametrize("role", ROLES)
def test_make_vec_is_native_and_takes_gymnasiums_wrappers(role):
    env = gymnasium.make_vec(
        f"refgame/{role}-v0", 3, dataset="shapes", rounds_per_episode=2, **ROLES[role], **SMALL
    )
    assert isinstance(env, getattr(rg, f"{role}VectorEnv"))
    assert env.reset(seed=0)[0] in env.observation_space

    env = vector_wrappers.DictInfoToList(vector_wrappers.RecordEpisodeStatistics(env))
    env.reset(seed=0)
    for _ in range(2):
        seen, _, terminated, _, _ = env.step(env.action_space.sample())
        assert not terminated.any()
        after, _, terminated, _, infos = env.step(env.action_space.sample())
        assert terminated.all()
        assert [info["episode"]["l"] for info in infos] == [2] * 3
        assert np.array_equal([info["final_obs"]["images"] for info in infos], seen["images"])
        assert all(info["final_obs"] in env.single_observation_space for info in infos)
        assert not np.array_equal(after["images"], seen["images"])


def train(env):
    """Run real PPO briefly, and check that it took its steps and moved its weights."""
    model = PPO(
        "MultiInputPolicy",
        env,
        n_steps=8,
        batch_size=16,
        n_epochs=1,
        policy_kwargs={"net_arch": [8], "ortho_init": False},
        device="cpu",
    )
    before = model.policy.parameters_to_vector()
    model.learn(64)
    after = model.policy.parameters_to_vector()
    return model.num_timesteps == 64 and np.isfinite(after).all() and (after != before).any()


def test_ppo_trains_on_the_vec_envs():
    assert train(VecMonitor(SpeakerVecEnv("shapes", num_envs=4, listener=First(), **SMALL)))
    assert train(VecMonitor(ListenerVecEnv("shapes", num_envs=4, **SMALL)))
    assert train(VecMonitor(ListenerVecEnv("shapes", num_envs=4, repetitions=2, **SMALL)))


def test_ppo_trains_through_supersuit():
    supersuit = pytest.importorskip("supersuit")
    env = supersuit.pettingzoo_env_to_vec_env_v1(rg.EqualSpaces(shapes_v0.parallel_env(**SMALL)))
    assert train(supersuit.concat_vec_envs_v1(env, 2, base_class="stable_baselines3"))


@pytest.mark.parametrize("was_reset", [False, True])
def test_supersuits_copies_differ_and_can_be_seeded(was_reset):
    supersuit = pytest.importorskip("supersuit")

    def keys(seed):
        base = shapes_v0.parallel_env(**SMALL)
        if was_reset:
            base.reset(seed=0)
        env = supersuit.pettingzoo_env_to_vec_env_v1(rg.EqualSpaces(base))
        env = supersuit.concat_vec_envs_v1(env, 3, base_class="stable_baselines3")
        if seed is not None:
            env.venv.reset(seed=seed)
        return env.reset()["key"][::2, 0].tolist()

    assert len(set(keys(None))) == len(set(keys(1))) == 3
    assert keys(1) == keys(1) != keys(9)


def test_equal_spaces_splits_actions_and_hides_the_target():
    env = rg.EqualSpaces(shapes_v0.parallel_env(**SMALL))
    seen, _ = env.reset(seed=1)
    target = seen["speaker_0"]["target"].item()
    action = np.append(env.dataset.vocabulary.encode(["the red one"], 30), target)
    seen, *_ = env.step(dict.fromkeys(env.agents, action))
    heard = seen["listener_0"]
    assert all(seen[agent] in env.observation_space(agent) for agent in env.agents)
    assert rg.listener_view(env.dataset.gallery, heard).texts == ["the red one"]
    assert target != 0
    assert heard["target"] == heard["round"] == heard["key"] == heard["is_speaker"] == 0
    assert env.step(dict.fromkeys(env.agents, action))[1] == {"speaker_0": 1, "listener_0": 1}


def test_a_vec_env_renders_every_episode():
    env = ListenerVecEnv("shapes", num_envs=2, render_mode="rgb_array", **SMALL)
    env.reset()
    first, second = env.get_images()
    assert np.array_equal(env.render(), np.concatenate([first, second]))
    assert not np.array_equal(first, second)


def test_the_manuals_examples_run(capsys):
    manual = (Path(__file__).parents[3] / "docs" / "environments.md").read_text(encoding="utf-8")
    for example in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        if "supersuit" in example:
            pytest.importorskip("supersuit")
        exec(example, {})
    printed = capsys.readouterr().out.splitlines()
    assert 'speaker: "the red one"' in printed
    assert "1.0" in printed
