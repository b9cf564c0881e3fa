"""A simulator for new pictures. It learns which words a listener heeds, and no picture."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from refgame_agents.models.captioner import CaptionerNet
from refgame_agents.models.layers import padding_of, trim
from refgame_agents.models.listener import Scene

_PACE = 8
"""Its few weights are logits, which must move further than a network's at the same rate."""
_PLAN_SHARE = 0.02
"""h0 gives steering its direction. It must hardly count in the scores, since it always points to
the target, and is not learned, since the words explain a choice without it."""


class FitSimulatorNet(nn.Module):
    """Scores a picture by the fits of the words said, each as far as the listener heeds it.

    Given h0, it adds the same for the words that h0 makes likely, as a second stream.

    Args:
        captioner: Gives what each word means.
        counts: [D, V] how often each domain uses each word, which hints at who knows it.
        text_only: Whether it goes without h0.
    """

    vectors: Tensor
    concreteness: Tensor
    log_counts: Tensor
    hints: Tensor

    def __init__(self, captioner: CaptionerNet, counts: Tensor, text_only: bool) -> None:
        super().__init__()
        self.text_only = text_only
        used = counts.T.float().log1p()
        hints = functional.pad((used - used.mean()) / (used.std() + 1e-6), (0, 1), value=1)
        given = {
            "vectors": captioner.vectors,
            "concreteness": captioner.concreteness,
            "log_counts": captioner.counts.log1p(),
            "hints": hints,
        }
        for name, values in given.items():
            self.register_buffer(name, values.float(), persistent=False)
        self.hint_weights = nn.Parameter(torch.zeros(hints.shape[1]))
        self.own = nn.Parameter(torch.zeros(len(hints)))
        self.first_place = nn.Parameter(torch.zeros(()))  # chosen by some, for want of better
        self.log_sharpness = nn.Parameter(torch.ones(()))

    def look(self, features: Tensor, images: Tensor) -> Scene:
        """images [B, K] are rows of features [N, E]"""
        seen = functional.embedding(images, features).to(self.vectors.dtype)
        return Scene(seen[:, 0, :0], seen * self.log_sharpness.exp())

    def forward(self, scene: Scene, tokens: Tensor, h0: Tensor | None = None) -> Tensor:
        """tokens [B, T] and h0 [B, E] -> scores [B, K]"""
        tokens = trim(tokens)
        energies, scores = self.evidence(scene, tokens)
        shares = energies.masked_fill(padding_of(tokens), -torch.inf).softmax(dim=1)
        said = (shares[..., None] * scores).sum(dim=1)
        if h0 is None:
            return said
        heeded = self._log_heeded()
        fits = functional.layer_norm(h0 @ self.vectors.T, heeded.shape)
        likely = (self.log_counts + self.concreteness * fits + heeded).softmax(dim=1)
        planned = (likely * heeded.exp()) @ self.vectors
        return said + _PLAN_SHARE * (scene.candidates * planned[:, None]).sum(dim=2)

    def evidence(self, scene: Scene, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Each word of [B, N] on its own: its attention energy [B, N] and its scores [B, N, K]."""
        heeded = self._log_heeded()[tokens]
        scores = heeded.exp()[..., None] * (self.vectors[tokens] @ scene.candidates.mT)
        lean = functional.pad(_PACE * self.first_place[None], (0, scores.shape[2] - 1))
        return heeded, scores + lean

    def _log_heeded(self) -> Tensor:
        """[V]"""
        return functional.logsigmoid(_PACE * (self.hints @ self.hint_weights + self.own))
