"""Fine-tune the language model by REINFORCE through env.step, and save it for the benchmark."""

import torch

from refgame_agents import Zoo
from refgame_env import SpeakerVectorEnv, speaker_view

STEPS, GAMES = 24, 256

zoo = Zoo("shapes")
model = zoo.language_model.trainable()
optimizer = torch.optim.Adam(model.net.parameters(), lr=1e-3)
env = SpeakerVectorEnv("shapes", num_envs=GAMES, listener=zoo.listener("food"))

observation, _ = env.reset(seed=0)
for step in range(STEPS):
    view = speaker_view(zoo.dataset.gallery, observation)
    plan = model.encode(view)
    tokens = model.sample(plan, view.rounds.keys, top_p=1)
    observation, rewards, *_ = env.step(model.texts(tokens))

    advantage = torch.tensor(rewards - rewards.mean()).float().to(model.device)
    loss = -(advantage * model.score(plan, tokens)).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step in (0, STEPS - 1):
        print(f"step {step}: {rewards.mean():.0%} understood")

zoo.as_speaker(model, choices_seen=STEPS * GAMES).save("reinforced")
