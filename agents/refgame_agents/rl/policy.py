"""The speaker's language model as a stable-baselines3 policy: one whole sentence per action."""

import copy
from typing import Any

import torch
from gymnasium.spaces import Dict, MultiDiscrete, Space
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from refgame_agents.models.decoding import decode
from refgame_agents.models.language_model import LanguageModel
from refgame_agents.models.layers import trim
from refgame_agents.models.speaker import Plan, SpeakerNet, with_end
from refgame_agents.models.stepping import LstmDecoder
from refgame_env.game.randomness import KEY_LIMIT
from refgame_env.support.errors import RefgameError

Observation = dict[str, Tensor]

FORMAT = 1
_CRITIC_WIDTH = 128


class LanguageModelPolicy(BasePolicy):
    """Trains a copy of `language_model`, and keeps a frozen one to measure drift against."""

    features: Tensor

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        lr_schedule: Schedule,
        language_model: LanguageModel,
        use_sde: bool = False,
    ) -> None:
        super().__init__(observation_space, action_space, normalize_images=False)
        bench = language_model.workbench
        words = [len(bench.dataset.vocabulary)] * bench.dataset.max_tokens
        if not isinstance(observation_space, Dict) or action_space != MultiDiscrete(words):
            raise RefgameError(f"this policy needs a speaker's environment on {bench.dataset.name}")
        self.max_tokens, self.in_bfloat16 = bench.dataset.max_tokens, bench.trains_in_bfloat16
        self.pretrained = copy.deepcopy(language_model.net).float()
        self.net = copy.deepcopy(self.pretrained).requires_grad_()
        self.register_buffer("features", bench.features.clone())
        self.register_buffer("format", torch.tensor(FORMAT))
        # Success depends mostly on which picture is the target, so the critic sees only that.
        self.critic = nn.Sequential(
            nn.Linear(self.features.shape[1], _CRITIC_WIDTH), nn.ReLU(), nn.Linear(_CRITIC_WIDTH, 1)
        )
        trainable = [*self.net.parameters(), *self.critic.parameters()]
        self.optimizer = torch.optim.Adam(trainable, lr_schedule(1), fused=True)

    def set_training_mode(self, mode: bool) -> None:
        super().set_training_mode(mode)
        self.net.dropout.eval()  # dropout would make the probability ratio noise
        self.pretrained.eval()

    def forward(
        self, obs: Observation, deterministic: bool = False
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Sentences [B, T], values [B, 1] and log-probabilities [B]."""
        actions = self._predict(obs, deterministic)
        return actions, self.predict_values(obs), self.log_prob(self.net, obs, actions)

    def evaluate_actions(self, obs: Observation, actions: Tensor) -> tuple[Tensor, Tensor, None]:
        return self.predict_values(obs), self.log_prob(self.net, obs, actions.long()), None

    def predict_values(self, obs: Observation) -> Tensor:
        return self.critic(
            self.features[obs["images"].long().gather(1, obs["target"].long())[:, 0]]
        )

    def log_prob(self, net: SpeakerNet, obs: Observation, actions: Tensor) -> Tensor:
        """[B] the probability that `net` gives to each sentence."""
        # A sentence that reaches the limit was cut off, and never chose to end.
        tokens = with_end(trim(actions))[:, : self.max_tokens]
        with self._precision():
            return net.log_probs(self._encode(net, obs), tokens).sum(dim=1)

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        # The whole distribution, not its nucleus, as that is what `log_prob` describes.
        top_p = 0 if deterministic else 1
        keys = torch.randint(KEY_LIMIT, (len(observation["images"]),)).numpy()
        with self._precision():
            decoder = LstmDecoder(self.net, self._encode(self.net, observation))
            return decode(decoder, keys, top_p, self.max_tokens, self.device)

    def _encode(self, net: SpeakerNet, obs: Observation) -> Plan:
        features = self.features[obs["images"].long()]
        return net.encode(features, obs["target"].long()[:, 0], obs["previous_tokens"].long())

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.in_bfloat16)
