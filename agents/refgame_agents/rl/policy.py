"""The speaker's language model as a stable-baselines3 policy: one whole sentence per action."""

import copy
from collections.abc import Mapping
from typing import Any, Protocol

import torch
from gymnasium.spaces import Dict, MultiDiscrete, Space
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from refgame_agents.language_model import LanguageModel
from refgame_agents.models.decoding import Decoder, decode
from refgame_agents.models.layers import in_order_of_length, trim
from refgame_agents.models.speaker import SpeakerNet, with_end
from refgame_agents.rl.archives import FORMAT, net_weights, require_known_format, shapes_of
from refgame_agents.rl.listener_features import require_unscaled
from refgame_agents.workbench import trains_in_bfloat16
from refgame_env.game.randomness import KEY_LIMIT
from refgame_env.game.vocabulary import PAD
from refgame_env.support.errors import RefgameError

Tensors = dict[str, Tensor]

_CRITIC_WIDTH = 128


class PolicyNet(Protocol):
    """What PPO needs of a language model's `net`."""

    def encode(self, features: Tensor, target: Tensor, previous: Tensor) -> Any:
        """features [B, K, D], target [B] and the previous mention's tokens [B, S] -> a plan"""

    def start(self, plan: Any) -> Decoder:
        """A decoder that reads the weights as they are now."""

    def log_probs(self, plan: Any, tokens: Tensor) -> Tensor:
        """[B, T] each token's log-probability, and 0 for padding."""


class LanguageModelPolicy(BasePolicy):
    """Trains a copy of `language_model`, and keeps a frozen one to measure drift against.

    Without a language model it has no network until `load_state_dict` brings one.
    """

    features: Tensor
    format: Tensor

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        lr_schedule: Schedule,
        language_model: LanguageModel | None,
        use_sde: bool = False,
    ) -> None:
        super().__init__(observation_space, action_space, normalize_images=False)
        if not (isinstance(observation_space, Dict) and isinstance(action_space, MultiDiscrete)):
            raise RefgameError("this policy needs a speaker's environment")
        self.max_tokens, self._rate = len(action_space.nvec), lr_schedule(1)
        self._language_model = model = language_model
        self._precision = model.precision if model else "mixed"
        self.register_buffer("format", torch.tensor(FORMAT))
        if model:
            model = model.trainable()
            if action_space != MultiDiscrete([len(model.vocabulary)] * model.max_tokens):
                raise RefgameError("this policy needs a speaker's environment on its own dataset")
            self._start_from(model.net, model.features)

    def _start_from(self, net: nn.Module, features: Tensor) -> None:
        self.pretrained: Any = copy.deepcopy(net).float().requires_grad_(False)
        self.net: Any = copy.deepcopy(self.pretrained).requires_grad_()
        self.register_buffer("features", features.clone())
        # Success depends mostly on which picture is the target, so the critic sees only that.
        self.critic = nn.Sequential(
            nn.Linear(features.shape[1], _CRITIC_WIDTH), nn.ReLU(), nn.Linear(_CRITIC_WIDTH, 1)
        )
        trainable = [*self.net.parameters(), *self.critic.parameters()]
        self.optimizer = torch.optim.Adam(trainable, self._rate, fused=True)

    def load_state_dict(self, state_dict: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
        """An LSTM takes the sizes that it was saved with, whatever the presets are today."""
        state = dict(state_dict)
        require_known_format(int(state["format"]))
        if shapes_of(state) != shapes_of(self.state_dict()) and "net.to_h0.weight" in state:
            device = self.format.device
            self._start_from(SpeakerNet.from_weights(net_weights(state)), state["features"])
            self.to(device)
        return super().load_state_dict(state_dict, *args, **kwargs)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {
            "observation_space": self.observation_space,
            "action_space": self.action_space,
            "lr_schedule": self._dummy_schedule,
            "language_model": self._language_model,
        }

    def set_training_mode(self, mode: bool) -> None:
        if not hasattr(self, "net"):
            raise RefgameError(
                "cannot tell which dataset this environment plays; "
                'pass policy_kwargs={"language_model": zoo.language_model}'
            )
        super().set_training_mode(mode)
        self.pretrained.eval()
        for layer in self.net.modules():  # not the whole net: cuDNN's LSTM needs training mode
            if isinstance(layer, nn.Dropout):
                layer.eval()  # dropout would make the probability ratio noise

    def forward(self, obs: Tensors, deterministic: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        """Sentences [B, T], values [B, 1] and log-probabilities [B]."""
        decoder = _RecordingDecoder(self._start(obs), len(obs["images"]), self.device)
        actions = self._say(decoder, obs, deterministic)
        return actions, self.predict_values(obs), decoder.log_prob(self._chosen(actions))

    def evaluate_actions(self, obs: Tensors, actions: Tensor) -> tuple[Tensor, Tensor, None]:
        return self.predict_values(obs), self.log_prob(self.net, obs, actions.long()), None

    def predict_values(self, obs: Tensors) -> Tensor:
        return self.critic(
            self.features[obs["images"].long().gather(1, obs["target"].long())[:, 0]]
        )

    def log_prob(self, net: PolicyNet, obs: Tensors, actions: Tensor) -> Tensor:
        """[B] the probability that `net` gives to each sentence."""

        def of_rows(_: Tensor, actions: Tensor, *shown: Tensor) -> list[Tensor]:
            plan = self._encode(net, *shown)
            return [net.log_probs(plan, self._chosen(trim(actions))).sum(dim=1)]

        images, target, previous = _shown(obs)
        with self._autocast():
            longer = actions.maximum(previous)  # as long as the longer of the two
            return in_order_of_length(of_rows, longer, actions, images, target, previous)[0]

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        return self._say(self._start(observation), observation, deterministic)

    def _start(self, obs: Tensors) -> Decoder:
        with self._autocast():
            return self.net.start(self._encode(self.net, *_shown(obs)))

    def _say(self, decoder: Decoder, obs: Tensors, deterministic: bool) -> Tensor:
        # The whole distribution, not its nucleus, as that is what `log_prob` describes.
        top_p = 0 if deterministic else 1
        keys = torch.randint(KEY_LIMIT, (len(obs["images"]),)).numpy()
        with self._autocast():
            return decode(decoder, keys, top_p, self.max_tokens, self.device)

    def _chosen(self, actions: Tensor) -> Tensor:
        """With their ends. A sentence that reaches the limit was cut off, and never chose one."""
        return with_end(actions)[:, : self.max_tokens]

    def _encode(self, net: PolicyNet, images: Tensor, target: Tensor, previous: Tensor) -> Any:
        return net.encode(self.features[images], target, previous)

    def _autocast(self) -> torch.autocast:
        return torch.autocast(
            "cpu", torch.bfloat16, trains_in_bfloat16(self._precision, self.device)
        )


class _RecordingDecoder:
    """Keeps the distributions that `decoder` gives, which spares a second pass to score a draw."""

    def __init__(self, decoder: Decoder, rounds: int, device: torch.device) -> None:
        self._decoder, self._rows = decoder, torch.arange(rounds, device=device)
        self._steps: list[tuple[Tensor, Tensor]] = []

    def advance(self, words: Tensor) -> Tensor:
        logits = self._decoder.advance(words)
        self._steps.append((self._rows, logits.log_softmax(dim=1, dtype=torch.float32)))
        return logits

    def keep(self, rows: Tensor) -> None:
        self._decoder.keep(rows)
        self._rows = self._rows[rows]

    def log_prob(self, tokens: Tensor) -> Tensor:
        """[B] of the tokens [B, T] that were drawn."""
        total = torch.zeros(len(tokens), device=tokens.device)
        for column, (rows, log_probs) in zip(tokens.T, self._steps, strict=False):
            words = column[rows]
            total.index_add_(0, rows, log_probs.gather(1, words[:, None])[:, 0] * (words != PAD))
        return total


def _shown(obs: Tensors) -> tuple[Tensor, Tensor, Tensor]:
    """The images [B, K], the target [B] and the previous mention's tokens [B, T]."""
    require_unscaled(obs["images"])
    return obs["images"].long(), obs["target"].long()[:, 0], obs["previous_tokens"].long()
