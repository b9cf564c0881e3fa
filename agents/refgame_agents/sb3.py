"""What stable-baselines3 needs to train a speaker or a listener."""

from typing import Any

from gymnasium.spaces import Space
from stable_baselines3.common.type_aliases import Schedule

from refgame_agents.models.language_model import LanguageModel
from refgame_agents.rl.kl_penalty import KLPenalty
from refgame_agents.rl.listener_features import ListenerFeatures
from refgame_agents.rl.policy import LanguageModelPolicy
from refgame_agents.zoo import Zoo
from refgame_env.data import DATASETS
from refgame_env.support.errors import RefgameError

__all__ = ["KLPenalty", "ListenerFeatures", "SpeakerPolicy"]


class SpeakerPolicy(LanguageModelPolicy):
    """For `PPO(SpeakerPolicy, env)`. It starts from the pretrained speaker of env's dataset.

    That is seed 0's at the default preset, unless `policy_kwargs` holds another `language_model`.
    """

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        lr_schedule: Schedule,
        language_model: LanguageModel | None = None,
        use_sde: bool = False,
    ) -> None:
        if language_model is None:
            dataset = getattr(observation_space, "dataset_name", None)
            if dataset not in DATASETS:
                raise RefgameError(
                    "cannot tell which dataset this environment plays; "
                    'pass policy_kwargs={"language_model": zoo.language_model}'
                )
            language_model = Zoo(dataset).language_model
        super().__init__(observation_space, action_space, lr_schedule, language_model)
