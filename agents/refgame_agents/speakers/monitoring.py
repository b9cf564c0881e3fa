"""Algorithm 1: plan an utterance, let a simulator judge it, steer h0, and plan again."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from refgame_agents.base import Speaker
from refgame_agents.kit import SpeakerKit
from refgame_agents.models.simulator import Simulator
from refgame_agents.settings import Count, Rate, Share
from refgame_env.game.utterances import Trace, Utterances
from refgame_env.game.views import SpeakerView

_BETAS, _EPSILON = (0.9, 0.999), 1e-8


@dataclass(frozen=True)
class Draft:
    """The utterances planned at one step, for the B rounds that are still being steered.

    Args:
        view: Those rounds.
        step: How many times h0 has been updated.
        target: [B] the targets' places.
        h0: [B, H] the vector that is being steered.
        texts: The utterances.
        scores: [B, K] the simulator's, differentiable in h0.
        moments: [B, 2, H] each round's own Adam state, which `update` changes in place.
    """

    view: SpeakerView
    step: int
    target: Tensor
    h0: Tensor
    texts: list[str]
    scores: Tensor
    moments: Tensor


class MonitoringSpeaker(Speaker):
    """The monitoring loop, batched. Override `choose_simulator`, `loss`, `update` or `is_done`.

    Args:
        kit: Gives the language model and the simulators.
        steps: The most updates of h0 in a round. By default the setting `steering.steps`.
        rate: Adam's learning rate. By default the setting `steering.rate`.
        top_p: The nucleus to sample from, or 0 to decode greedily. By default the setting.
    """

    rounds_at_once = 5000  # the last steps, which few rounds reach, cost the same for any batch

    def __init__(
        self,
        kit: SpeakerKit,
        steps: Count | None = None,
        rate: Rate | None = None,
        top_p: Share | None = None,
    ) -> None:
        super().__init__(kit)
        self.steps = kit.settings.steering.steps if steps is None else steps
        self.rate = kit.settings.steering.rate if rate is None else rate
        self.top_p = top_p
        self.simulator = self.choose_simulator()

    def choose_simulator(self) -> Simulator:
        return self.kit.simulator()

    def is_done(self, draft: Draft) -> Tensor:
        """[B] true for the rounds whose draft is to be said."""
        return draft.scores.argmax(dim=1) == draft.target

    def loss(self, draft: Draft) -> Tensor:
        """[B] what steering reduces."""
        return torch.nn.functional.cross_entropy(draft.scores, draft.target, reduction="none")

    def update(self, draft: Draft, gradient: Tensor) -> Tensor:
        """[B, H] what to add to h0: a step of Adam."""
        mean, square = draft.moments.unbind(dim=1)
        mean.lerp_(gradient, 1 - _BETAS[0])
        square.lerp_(gradient.square(), 1 - _BETAS[1])
        mean_bias, square_bias = (1 - beta ** (draft.step + 1) for beta in _BETAS)
        return -self.rate * (mean / mean_bias) / ((square / square_bias).sqrt() + _EPSILON)

    @torch.inference_mode(False)  # in which `enable_grad` does nothing
    def speak(self, view: SpeakerView) -> Utterances:
        model = self.kit.language_model
        plan, scene = model.encode(view), self.simulator.look(view)
        target = torch.tensor(view.target, device=plan.h0.device)
        moments = plan.h0.new_zeros(len(view), 2, plan.h0.shape[1])
        history: list[list[tuple[str, int, np.ndarray]]] = [[] for _ in range(len(view))]
        rows = np.arange(len(view))

        for step in range(self.steps + 1):
            # The same keys at every step are Algorithm 1's set_seed.
            tokens = model.sample(plan, view.rounds.keys, self.top_p)
            with torch.enable_grad():
                h0 = plan.h0.detach().requires_grad_()
                scores = self.simulator(scene, tokens, h0)
                draft = Draft(view, step, target, h0, model.texts(tokens), scores, moments)
                loss = self.loss(draft).sum()

            choices, states = scores.argmax(dim=1).tolist(), plan.h0.float().cpu().numpy()
            for row, text, choice, state in zip(rows, draft.texts, choices, states, strict=True):
                history[row].append((text, choice, state))
            if step == self.steps:
                break
            going = np.flatnonzero(torch.as_tensor(self.is_done(draft)).logical_not().cpu())
            if len(going) == 0:
                break

            [gradient] = torch.autograd.grad(loss, h0)
            with torch.no_grad():
                plan = plan._replace(h0=plan.h0 + self.update(draft, gradient))
            if len(going) < len(rows):
                kept = torch.from_numpy(going).to(h0.device)
                plan, scene = plan.select(kept), scene.select(kept)
                target, moments, view, rows = target[kept], moments[kept], view[going], rows[going]

        columns = (zip(*entries, strict=True) for entries in history)
        traces = [Trace(list(texts), list(chose), np.stack(h0)) for texts, chose, h0 in columns]
        return Utterances([trace.texts[-1] for trace in traces], traces)
