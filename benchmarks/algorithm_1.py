"""The paper's pseudocode as it stands, one round at a time: the baseline for steering."""

import numpy as np
import torch

from refgame_agents.language_model import LanguageModel
from refgame_agents.models.simulator import Simulator
from refgame_env import SpeakerView


def algorithm_1(
    model: LanguageModel, simulator: Simulator, view: SpeakerView, steps: int, rate: float
) -> tuple[list[str], np.ndarray]:
    """For a view of one round, each step's text and h0."""
    plan, scene, target = model.encode(view), simulator.look(view), torch.tensor(view.target)
    h0 = plan.h0.clone().requires_grad_()
    adam = torch.optim.Adam([h0], lr=rate)
    texts, states = [], []
    for _ in range(steps + 1):
        tokens = model.sample(plan._replace(h0=h0.detach()), view.rounds.keys)
        scores = simulator(scene, tokens, h0)
        texts += model.texts(tokens)
        states.append(h0.detach().double().numpy()[0].copy())
        if scores.argmax() == target:
            break
        adam.zero_grad()
        torch.nn.functional.cross_entropy(scores, target).backward()
        adam.step()
    return texts, np.stack(states)
