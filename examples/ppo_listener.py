"""Teach a listener from rewards alone, with stock stable-baselines3 PPO."""

from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy

from refgame_agents.sb3 import ListenerFeatures
from refgame_env.sb3 import ListenerVecEnv

train, val = (ListenerVecEnv("shapes", num_envs=256, split=split) for split in ("train", "val"))


def success(model):
    val.seed(0)
    return evaluate_policy(model, val, 1024, warn=False)[0]


model = PPO(
    "MultiInputPolicy",
    train,
    policy_kwargs={"features_extractor_class": ListenerFeatures, "net_arch": []},
    learning_rate=5e-3,
    n_steps=2,
    batch_size=256,
    n_epochs=4,
    seed=0,
)
print(f"before: {success(model):.2f}")
model.learn(40_000)
print(f"after: {success(model):.2f}")
