"""Reading a policy from stable-baselines3's archive, without running its pickles."""

import hashlib
import io
import json
import math
import pickle
import zipfile
from pathlib import Path

import torch
from torch import Tensor

from refgame_agents.language_model import LanguageModel
from refgame_agents.models.speaker import SpeakerNet
from refgame_env.support.errors import RefgameError

FORMAT = 2
"""Of a `SpeakerPolicy`'s state. In 1 an LSTM always said every word, which 2 still allows."""


class PolicyArchive:
    """The file that `PPO(SpeakerPolicy, env).save` wrote. Its `repr` goes into cache keys."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(str(path)).expanduser()
        try:
            content = self.path.read_bytes()
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                self.steps = _steps_trained(json.loads(archive.read("data")))
                weights = io.BytesIO(archive.read("policy.pth"))
            self._state = torch.load(weights, map_location="cpu", weights_only=True)
            version = int(self._state["format"])
        except OSError as error:
            raise RefgameError(f"cannot read {path}: {error.strerror}") from None
        except (zipfile.BadZipFile, KeyError, ValueError, RuntimeError, pickle.UnpicklingError):
            raise RefgameError(f"{path} is not a saved PPO(SpeakerPolicy, ...)") from None
        require_known_format(version)
        self._checksum = hashlib.sha256(content).hexdigest()

    def __repr__(self) -> str:
        return self._checksum

    def net_for(self, model: LanguageModel) -> torch.nn.Module:
        """The trained network, frozen, to stand in for that of `model`."""
        net, weights = model.trainable().net, net_weights(self._state)
        features = self._state["features"].to(model.features)
        if "to_h0.weight" in weights and isinstance(net, SpeakerNet):  # of any widths
            words, net = net.embed.num_embeddings, SpeakerNet.from_weights(weights)
            fits = net.embed.num_embeddings == words
        else:
            fits = shapes_of(weights) == shapes_of(net.state_dict())
        fits = fits and features.shape == model.features.shape
        if not (fits and torch.allclose(features, model.features, atol=0.05)):
            raise RefgameError(
                f"{self.path} was trained on another dataset, encoder, projection or language model"
            )
        net.load_state_dict(weights)
        return net.to(next(model.net.parameters())).eval().requires_grad_(False)


def _steps_trained(data: dict[str, int]) -> int:
    """Each call of `learn` starts `num_timesteps` again, but the count of updates goes on."""
    rollouts = math.ceil(data["_n_updates"] / data.get("n_epochs", 1))
    return max(int(data["num_timesteps"]), rollouts * data["n_steps"] * data["n_envs"])


def require_known_format(version: int) -> None:
    if version > FORMAT:
        raise RefgameError("this policy was saved by a later refgame; upgrade to load it")


def net_weights(policy_state: dict[str, Tensor]) -> dict[str, Tensor]:
    """The trained language model's part of a policy's `state_dict`."""
    return {k.removeprefix("net."): v for k, v in policy_state.items() if k.startswith("net.")}


def shapes_of(state: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {name: values.shape for name, values in state.items()}
