"""The speaker fine-tuned by reinforcement learning."""

import copy

from refgame_agents.base import Speaker
from refgame_agents.models.language_model import LanguageModel
from refgame_agents.models.speaker import SpeakerNet
from refgame_agents.settings import Rate, Share, Size, Weight
from refgame_agents.speaker_kit import SpeakerKit
from refgame_env.game.views import SpeakerView

ROUNDS, LEARNING_RATE, KL_WEIGHT = 49_152, 1e-3, 0.02


class PpoSpeaker(Speaker):
    """The language model fine-tuned against its audience by PPO, with a KL penalty."""

    def __init__(
        self,
        kit: SpeakerKit,
        rounds: Size = ROUNDS,
        learning_rate: Rate = LEARNING_RATE,
        kl_weight: Weight = KL_WEIGHT,
        top_p: Share | None = None,
    ) -> None:
        super().__init__(kit)

        def make() -> SpeakerNet:
            return copy.deepcopy(kit.language_model.net).float()

        def train(net: SpeakerNet) -> None:
            from refgame_agents.rl.fine_tuning import fine_tune  # slow to import

            net.load_state_dict(fine_tune(kit, rounds, learning_rate, kl_weight).state_dict())

        net = kit.trained("ppo", __name__, (rounds, learning_rate, kl_weight), make, train)
        self.model, self.top_p = LanguageModel(kit.workbench, net), top_p

    def speak(self, view: SpeakerView) -> list[str]:
        model = self.model
        return model.texts(model.sample(model.encode(view), view.rounds.keys, self.top_p))
