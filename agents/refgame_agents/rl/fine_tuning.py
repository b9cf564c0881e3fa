"""Fine-tuning the speaker against its audience, by stable-baselines3's PPO."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from torch import nn
from torch.backends import cudnn

from refgame_agents.kit import SpeakerKit
from refgame_agents.rl.kl_penalty import KLPenalty
from refgame_agents.rl.policy import LanguageModelPolicy
from refgame_agents.speakers.ppo import ROUNDS_PER_ROLLOUT
from refgame_agents.training.stages import Curve
from refgame_env.game.randomness import derive_seed
from refgame_env.sb3 import SpeakerVecEnv
from refgame_env.support.progress import progress

_ROUNDS_PER_UPDATE = 128


def fine_tune(
    kit: SpeakerKit,
    rounds: int,
    learning_rate: float,
    kl_weight: float,
    watch: Callable[[int, nn.Module], None] = lambda played, net: None,
) -> tuple[nn.Module, Curve]:
    """Play at least `rounds` training rounds. `watch` sees the network before each rollout.

    In the curve a rollout is an epoch, and its success is taken before it is trained on.
    """
    bench, games = kit.workbench, min(rounds, ROUNDS_PER_ROLLOUT)
    env = SpeakerVecEnv(bench.dataset, num_envs=games, listener=kit.ask, observation="indices")
    description = f"seed {kit.seed}: fine-tuning for the {kit.audience or 'chosen'} listener"
    with _borrowed_generators(), progress(description, rounds) as advance:
        model = PPO(
            cast(Any, LanguageModelPolicy),  # PPO needs less of a policy than its annotation says
            env,
            learning_rate=lambda remaining: learning_rate * min(1, 0.1 + 3 * max(remaining, 0)),
            n_steps=1,
            batch_size=min(_ROUNDS_PER_UPDATE, games),
            n_epochs=1,
            policy_kwargs={"language_model": kit.language_model},
            seed=derive_seed(kit.seed, "ppo") % 2**32,
            device=bench.device,
        )
        model.set_logger(Logger(None, []))  # the default one leaves a folder behind
        net = cast(LanguageModelPolicy, model.policy).net

        curve = Curve(loss=[], validation=[], measure="success", chosen_epoch=0)
        logged = model.logger.name_to_value

        class Progress(BaseCallback):
            def _on_rollout_start(self) -> None:
                if self.num_timesteps:
                    curve["loss"].append(logged["train/loss"])

            def _on_step(self) -> bool:
                watch(self.num_timesteps - games, net)
                curve["validation"].append(logged["rollout/success"])
                advance(games)
                return True

        model.learn(rounds, callback=[KLPenalty(kl_weight), Progress()])
    curve["chosen_epoch"] = len(curve["loss"])
    curve["loss"].append(logged["train/loss"])
    return net, curve


@contextmanager
def _borrowed_generators() -> Iterator[None]:
    """stable-baselines3 seeds the global generators and sets cuDNN's flags. Put them back."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    flags = cudnn.deterministic, cudnn.benchmark
    try:
        yield
    finally:
        cudnn.deterministic, cudnn.benchmark = flags
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
