"""Keeping a policy near the pretrained language model."""

import torch
from stable_baselines3.common.callbacks import BaseCallback

from refgame_agents.rl.policy import LanguageModelPolicy


class KLPenalty(BaseCallback):
    """Takes `weight` times log(policy / pretrained) of each sentence off its reward.

    PPO's own `target_kl` bounds one update, not the distance from where training began.

    Args:
        weight: The cost of each nat, where a correct choice earns 1.
    """

    def __init__(self, weight: float = 0.02) -> None:
        super().__init__()
        self.weight = weight

    @torch.no_grad()
    def _on_step(self) -> bool:
        policy, step = self.model.policy, self.locals
        assert isinstance(policy, LanguageModelPolicy), "KLPenalty needs a SpeakerPolicy"
        actions = torch.as_tensor(step["actions"], device=policy.device)
        pretrained = policy.log_prob(policy.pretrained, step["obs_tensor"], actions)
        divergence = (step["log_probs"] - pretrained).cpu().numpy()
        self.logger.record_mean("rollout/success", float(step["rewards"].mean()))
        self.logger.record_mean("rollout/kl_to_pretrained", float(divergence.mean()))
        step["rewards"] -= self.weight * divergence  # in place, before the rollout buffer reads it
        return True
