"""The speaker fine-tuned by reinforcement learning."""

from typing import Annotated

from msgspec import Meta
from torch import nn

from refgame_agents.base import Speaker
from refgame_agents.kit import SpeakerKit
from refgame_agents.loading.saved import require_as_trained
from refgame_agents.rl.archives import PolicyArchive
from refgame_agents.settings import Count, Rate, Share, Weight
from refgame_agents.training.stages import Curve
from refgame_env.game.views import SpeakerView
from refgame_env.support.errors import RefgameError

ROUNDS, LEARNING_RATE, KL_WEIGHT = 49_152, 1.5e-3, 0.02
ROUNDS_PER_ROLLOUT = 512


class PpoSpeaker(Speaker):
    """The language model fine-tuned against its audience by PPO, with a KL penalty.

    Args:
        kit: Gives the language model, and the listener to play against.
        rounds: How many it trains for. By default the run's budget of choices, or 49,152.
        learning_rate: Adam's, which falls to a tenth over the last 30% of training.
        kl_weight: The cost of each nat of drift from the language model.
        top_p: The nucleus that it samples from in play. By default the setting.
        path: An archive of `PPO(SpeakerPolicy, ...)`, which it plays without any training.
        choices_seen: How many choices that policy learned from, if more than its own steps.
    """

    file_options = ("path",)

    def __init__(
        self,
        kit: SpeakerKit,
        rounds: Annotated[int, Meta(ge=2)] | None = None,
        learning_rate: Rate = LEARNING_RATE,
        kl_weight: Weight = KL_WEIGHT,
        top_p: Share | None = None,
        path: PolicyArchive | None = None,
        choices_seen: Count | None = None,
    ) -> None:
        super().__init__(kit)
        require_as_trained(kit, "rounds", "learning_rate", "kl_weight")
        self.model, self.top_p = kit.language_model.trainable(), top_p
        if path:
            has_defaults = (rounds, learning_rate, kl_weight) == (None, LEARNING_RATE, KL_WEIGHT)
            if not has_defaults and not kit.saved:  # a saved one has its own release's defaults
                raise RefgameError(
                    "ppo with a path trains nothing, so it takes no rounds, learning_rate or "
                    "kl_weight"
                )
            self.model.net = path.net_for(self.model)
            self.choices_seen = max(path.steps, choices_seen or 0)
            return
        if choices_seen is not None:
            raise RefgameError("choices_seen is for a policy that is given by its path")
        budget = kit.settings.choices or ROUNDS
        rounds = rounds or budget - budget % min(budget, ROUNDS_PER_ROLLOUT)

        def make() -> nn.Module:
            return kit.language_model.trainable().net

        def train(net: nn.Module) -> Curve:
            from refgame_agents.rl.fine_tuning import fine_tune  # slow to import

            tuned, curve = fine_tune(kit, rounds, learning_rate, kl_weight)
            net.load_state_dict(tuned.state_dict())
            return curve

        self.model.net = kit.trained(
            "ppo", __name__, (rounds, learning_rate, kl_weight), make, train
        )

    def speak(self, view: SpeakerView) -> list[str]:
        model = self.model
        return model.texts(model.sample(model.encode(view), view.rounds.keys, self.top_p))
