"""What stable-baselines3 needs to train a speaker or a listener."""

from typing import Any

from gymnasium.spaces import Space
from stable_baselines3.common.type_aliases import Schedule

from refgame_agents.language_model import LanguageModel
from refgame_agents.rl.kl_penalty import KLPenalty
from refgame_agents.rl.listener_features import ListenerFeatures
from refgame_agents.rl.policy import LanguageModelPolicy
from refgame_agents.zoo import Zoo
from refgame_env.data import DATASETS

__all__ = ["KLPenalty", "ListenerFeatures", "SpeakerPolicy"]


class SpeakerPolicy(LanguageModelPolicy):
    """For `PPO(SpeakerPolicy, env)`, which supplies the spaces and the learning rate.

    Args:
        observation_space: A speaker environment's.
        action_space: The same environment's.
        lr_schedule: The learning rate, given the share of training that remains.
        language_model: What to start from, given in `policy_kwargs`. For a built-in dataset it
            defaults to seed 0's at the default preset.
        use_sde: PPO passes it. It has no effect on discrete actions.
    """

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        lr_schedule: Schedule,
        language_model: LanguageModel | None = None,
        use_sde: bool = False,
    ) -> None:
        dataset = getattr(observation_space, "dataset_name", None)
        if language_model is None and dataset in DATASETS:
            language_model = Zoo(dataset).language_model
        super().__init__(observation_space, action_space, lr_schedule, language_model)
