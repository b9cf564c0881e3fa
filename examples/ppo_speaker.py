"""Fine-tune the pretrained speaker against the food listener, with stable-baselines3."""

from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy

from refgame_agents import Zoo
from refgame_agents.sb3 import KLPenalty, SpeakerPolicy
from refgame_env.sb3 import SpeakerVecEnv

listener = Zoo("shapes").listener("food")
train, val = (
    SpeakerVecEnv("shapes", num_envs=256, listener=listener, split=split, observation="indices")
    for split in ("train", "val")
)


def success(model):
    val.seed(0)
    return evaluate_policy(model, val, 1024, deterministic=False, warn=False)[0]


model = PPO(SpeakerPolicy, train, learning_rate=1e-3, n_steps=1, batch_size=128, n_epochs=1, seed=0)
print(f"before: {success(model):.2f}")
model.learn(10_000, callback=KLPenalty(0.02))
print(f"after: {success(model):.2f}")
