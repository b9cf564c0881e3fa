import random
from pathlib import Path

import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import VecNormalize
from support import tiny_dataset

from refgame_agents import Zoo
from refgame_agents.sb3 import KLPenalty, ListenerFeatures, SpeakerPolicy
from refgame_env import RefgameError, SpeakerEnv, rules
from refgame_env.sb3 import ListenerVecEnv, SpeakerVecEnv

FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "format_1_policy.zip"
SMALL = {"n_steps": 1, "batch_size": 32, "n_epochs": 1, "seed": 0}


def small_ppo(zoo, **options):
    env = SpeakerVecEnv("shapes", num_envs=32, listener=zoo.listener("food"), observation="indices")
    kwargs = {"language_model": zoo.language_model}
    return PPO(SpeakerPolicy, env, policy_kwargs=kwargs, **SMALL, **options)


def same_weights(one, other):
    pairs = zip(one.state_dict().values(), other.state_dict().values(), strict=True)
    return all(torch.equal(a.float(), b.float()) for a, b in pairs)


def test_the_policy_starts_pretrained_and_trains_a_copy(zoo):
    model = small_ppo(zoo)
    assert same_weights(model.policy.net, zoo.language_model.net)
    model.learn(64, callback=KLPenalty())
    assert not same_weights(model.policy.net, zoo.language_model.net)
    assert same_weights(model.policy.pretrained, zoo.language_model.net)


def test_sampled_and_evaluated_probabilities_agree_in_training_mode(zoo):
    model = small_ppo(zoo)
    observation, _ = model.policy.obs_to_tensor(model.env.reset())
    actions, _, sampled = model.policy(observation)
    model.policy.set_training_mode(True)
    torch.testing.assert_close(model.policy.evaluate_actions(observation, actions)[1], sampled)


def test_the_penalty_reaches_the_rollout_buffer(zoo):
    def first_rewards(weight):
        model = small_ppo(zoo)
        with torch.no_grad():
            model.policy.net.to_words.weight *= 2
        return model.learn(32, callback=KLPenalty(weight)).rollout_buffer.rewards

    plain = first_rewards(0)
    assert set(plain.ravel()) <= {0, 1}
    assert (plain - first_rewards(1)).mean() > 0.1
    np.testing.assert_allclose(plain - first_rewards(2), 2 * (plain - first_rewards(1)), atol=1e-4)


def test_the_bare_policy_finds_its_dataset_and_survives_saving(zoo, tmp_path):
    env = SpeakerEnv("shapes", listener=zoo.listener("food"))
    model = PPO(SpeakerPolicy, env, n_steps=8, batch_size=8, n_epochs=1)
    assert same_weights(model.policy.net, Zoo("shapes").language_model.net)
    model.learn(8).save(tmp_path / "speaker")
    assert same_weights(PPO.load(tmp_path / "speaker").policy, model.policy)


def test_a_policy_saves_and_loads_on_its_own(zoo, tmp_path):
    policy = small_ppo(zoo).learn(32).policy
    policy.save(tmp_path / "policy.pt")
    assert same_weights(SpeakerPolicy.load(tmp_path / "policy.pt"), policy)


def test_normalised_rewards_work_and_normalised_ids_are_refused(zoo):
    def learn(policy, env, **options):
        PPO(policy, env, policy_kwargs=options, **SMALL).learn(32)

    speaking, model = small_ppo(zoo).env, zoo.language_model
    learn(SpeakerPolicy, VecNormalize(speaking, norm_obs=False), language_model=model)
    with pytest.raises(RefgameError, match="norm_obs=False"):
        learn(SpeakerPolicy, VecNormalize(speaking), language_model=model)
    listening = VecNormalize(ListenerVecEnv("shapes", num_envs=32))
    with pytest.raises(RefgameError, match="norm_obs=False"):
        learn("MultiInputPolicy", listening, features_extractor_class=ListenerFeatures)


@pytest.mark.filterwarnings("ignore:Could not deserialize")
def test_an_archive_of_format_1_opens_whole_and_trains_on():
    """It names a `language_model`, pickled with classes that are gone. Its weights suffice."""
    env = SpeakerVecEnv(
        tiny_dataset(), num_envs=4, listener=lambda rounds, texts: [0] * 4, observation="indices"
    )
    model = PPO.load(FORMAT_1, env)
    stored = load_from_zip_file(FORMAT_1, load_data=False)[1]
    torch.testing.assert_close(model.policy.state_dict(), stored["policy"], rtol=0, atol=0)
    moments = model.policy.optimizer.state_dict()["state"]
    torch.testing.assert_close(moments, stored["policy.optimizer"]["state"])
    assert model.learn(4, reset_num_timesteps=False).num_timesteps == 12


def test_a_policy_for_an_unknown_dataset_asks_for_a_language_model():
    env = SpeakerVecEnv(tiny_dataset(), num_envs=32, listener=lambda rounds, texts: [0] * 32)
    with pytest.raises(RefgameError, match="pass policy_kwargs"):
        PPO(SpeakerPolicy, env, **SMALL).learn(32)


def test_each_part_refuses_the_other_role(zoo):
    with pytest.raises(RefgameError, match="speaker's environment"):
        PPO(
            SpeakerPolicy,
            ListenerVecEnv("shapes", num_envs=2),
            policy_kwargs={"language_model": zoo.language_model},
        )
    with pytest.raises(RefgameError, match="listener's environment"):
        ListenerFeatures(small_ppo(zoo).observation_space)


def test_the_ppo_speaker_learns_through_counted_choices():
    zoo = Zoo("shapes")

    def global_states():
        numpy_state = np.random.get_state()[1].tolist()  # noqa: NPY002
        return random.getstate(), numpy_state, torch.get_rng_state().tolist()

    before = global_states()
    speaker, listener = zoo.speaker("ppo[rounds=4096]", "food"), zoo.listener("food")
    assert global_states() == before
    assert speaker.kit.choices_seen == {"train": 4096}
    assert zoo.speaker("ppo[rounds=4096]", "food").kit.choices_seen == {"train": 4096}

    rounds = rules.deal(zoo.dataset.split("val"), 0)
    tuned, plain = (
        rules.play(one, listener, zoo.dataset.gallery, rounds).rewards.mean()
        for one in (speaker, zoo.speaker("baseline"))
    )
    assert tuned > plain + 0.03


def test_a_policys_choices_add_up_over_calls_of_learn(zoo, tmp_path):
    small_ppo(zoo).learn(64).learn(32).save(path := tmp_path / "policy.zip")
    assert zoo.speaker("ppo", path=path).choices_seen == 96
    assert zoo.speaker("ppo", path=path, choices_seen=500).choices_seen == 500
