"""A features extractor with which stock PPO can learn to listen."""

from typing import Any

from gymnasium.spaces import Box, Dict, Space
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from refgame_agents.models.layers import standardize, trim
from refgame_env.game.vocabulary import PAD
from refgame_env.support.errors import RefgameError


def require_unscaled(ids: Tensor) -> None:
    if ids.is_floating_point() and (ids != ids.round()).any():
        raise RefgameError(
            "observations hold ids, which cannot be scaled: use VecNormalize(env, norm_obs=False)"
        )


class ListenerFeatures(BaseFeaturesExtractor):
    """Gives PPO one number per candidate: how well it matches the utterance's words.

    Args:
        observation_space: A listener's, with `observation="features"`.
        width: Of the space in which words and pictures meet.
    """

    def __init__(self, observation_space: Space[Any], width: int = 64) -> None:
        boxes = observation_space.spaces if isinstance(observation_space, Dict) else {}
        features, tokens = boxes.get("features"), boxes.get("utterance_tokens")
        if not (isinstance(features, Box) and isinstance(tokens, Box)):
            raise RefgameError(
                'ListenerFeatures needs a listener\'s environment with observation="features"'
            )
        candidates, feature_count = features.shape
        super().__init__(observation_space, features_dim=candidates)
        self.hear = nn.EmbeddingBag(int(tokens.high.max()) + 1, width, mode="sum", padding_idx=PAD)
        nn.init.normal_(self.hear.weight, std=0.02)
        self.see = nn.Linear(feature_count, width, bias=False)

    def forward(self, observations: dict[str, Tensor]) -> Tensor:
        require_unscaled(observations["utterance_tokens"])
        features = observations["features"]
        contrasts = standardize(self.see(features - features.mean(dim=1, keepdim=True)))
        meaning = self.hear(trim(observations["utterance_tokens"].long()))
        return (contrasts * meaning[:, None]).sum(dim=2)
