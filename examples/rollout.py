"""Play five rounds through the PettingZoo environment."""

from refgame_agents import Zoo
from refgame_env import ReferenceParallelEnv

zoo = Zoo("shapes", seed=0)
players = {
    "speaker_0": zoo.speaker("audience-aware", audience="food"),
    "listener_0": zoo.listener("food"),
}
env = ReferenceParallelEnv(
    zoo.dataset, split="test_seen", domain="indoor", rounds_per_episode=5, render_mode="ansi"
)
observations, infos = env.reset(seed=0)
while env.agents:
    listener_acts = observations["listener_0"]["my_turn"].item()
    actions = {name: players[name].act(observations[name]) for name in env.agents}
    observations, rewards, terminations, truncations, infos = env.step(actions)
    if listener_acts:
        print(env.render())
