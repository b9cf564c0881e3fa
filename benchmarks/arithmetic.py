"""The matrix arithmetic that each network needs by its definition, and what the machine can do."""

from time import perf_counter

import torch

from refgame_agents import Zoo


def matrix_throughput(dtype: torch.dtype) -> float:
    """Floating-point operations per second, in the faster of torch's two libraries."""
    square = torch.randn(2048, 2048).to(dtype)
    forms = [square, square.to_mkldnn()] if torch.backends.mkldnn.is_available() else [square]

    def seconds(left: torch.Tensor) -> float:
        started = perf_counter()
        torch.nn.functional.linear(left, square)
        return perf_counter() - started

    return 2 * len(square) ** 3 / min(seconds(form) for form in forms for _ in range(6))


class Arithmetic:
    """Operations for one round, forward, given its numbers of words. Padding counts for nothing.

    `seeing` is the part that reads pictures, which training differentiates for its weights alone.
    """

    def __init__(self, zoo: Zoo) -> None:
        self.settings = zoo.settings
        self.words, self.candidates, self.features = zoo.workbench.shape

    def encode(self, previous: float) -> float:
        size = self.settings.speaker
        per_word = 2 * self._lstm() + 2 * 2 * size.hidden * size.attention
        return previous * per_word + 2 * 4 * size.hidden**2

    def decode(self, said: float) -> float:
        size = self.settings.speaker
        read_out = size.hidden * size.attention + (size.hidden + size.attention) * self.words
        return (said + 1) * (self._lstm() + 2 * read_out)

    def listen(self, said: float) -> float:
        size = self.settings.listener
        return (
            2 * size.hidden * (said * (size.embedding + size.hidden + size.attention) + size.hidden)
        )

    def simulate(self, said: float) -> float:
        size, h0 = self.settings.simulator, self.settings.speaker.hidden
        return 2 * size.hidden * ((said + 1) * (h0 + size.hidden) + said * size.attention)

    def seeing(self, network: str) -> float:
        pictures = self.candidates + (1 if network == "speaker" else self.candidates)
        return 2 * pictures * self.features * getattr(self.settings, network).hidden

    def training(self, network: str, said: float, previous: float) -> float:
        rest = {
            "speaker": self.encode(previous) + self.decode(said),
            "listener": self.listen(said),
            "simulator": self.simulate(said),
        }
        return 2 * self.seeing(network) + 3 * rest[network]

    def steering(self, said: float, previous: float, steps: float) -> float:
        """For one step of a round that takes `steps`."""
        once = self.seeing("speaker") + self.seeing("simulator") + self.encode(previous)
        return once / steps + self.decode(said) + self.simulate(said) + self.simulate(0)

    def _lstm(self) -> float:
        size = self.settings.speaker
        return 2 * 4 * size.hidden * (size.embedding + size.hidden)
