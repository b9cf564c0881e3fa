"""Reinforcement learning with stable-baselines3. `refgame_agents.sb3` has the public names."""
