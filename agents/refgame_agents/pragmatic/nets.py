"""The domain-specific listener and the speaker: each a convnet and a GRU."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from refgame_agents.pragmatic.crops import SIDE
from refgame_agents.pragmatic.straight_through import GumbelNoise, RelaxedUtterances, relax

_EMBEDDING = 32
_ASPECTS = 8  # the ways in which the speaker can find two pictures alike


class Eyes(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *_block(4, 16),
            *_block(16, 32),
            *_block(32, 64),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(64, width),
            nn.BatchNorm1d(width),
        )

    def forward(self, pictures: Tensor) -> Tensor:
        """Bytes [..., SIDE, SIDE, 3] -> [..., width]"""
        pixels = pictures.reshape(-1, SIDE, SIDE, 3) / 255
        # A fourth channel of relative brightness, so that a shape is learned once for all colours.
        light = pixels.sum(dim=3, keepdim=True)
        light = light / light.amax(dim=(1, 2), keepdim=True).clamp(min=1 / 255)
        channels = torch.cat([pixels, light], dim=3).permute(0, 3, 1, 2)
        return self.layers(channels).unflatten(0, pictures.shape[:-3])


def _block(inputs: int, outputs: int) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return [convolution, nn.MaxPool2d(2), nn.BatchNorm2d(outputs), nn.ReLU()]


def up_to_end(tokens: Tensor, end: int) -> Tensor:
    """[B, T] true of each row's tokens up to and including its first `end`."""
    is_end = (tokens == end).long()
    return is_end.cumsum(dim=1) == is_end


class ListenerNet(nn.Module):
    """Scores a picture by g(picture) . h(utterance). Tokens never trained on keep random rows."""

    def __init__(self, vocabulary: int, end: int, hidden: int) -> None:
        super().__init__()
        self.end = end
        self.eyes = Eyes(hidden)
        self.embedding = nn.Embedding(vocabulary, _EMBEDDING)
        self.gru = nn.GRUCell(_EMBEDDING, hidden)

    def forward(self, seen: Tensor, tokens: Tensor, embedded: Tensor | None = None) -> Tensor:
        """Scores [B, K], from `eyes`' output [B, K, H] and tokens [B, T] or their embeddings."""
        embedded = self.embedding(tokens) if embedded is None else embedded
        state = embedded.new_zeros(len(tokens), self.gru.hidden_size)
        # A cell, because cuDNN's GRU has no backward pass once it is frozen for evaluation.
        for word, heard in zip(embedded.unbind(1), up_to_end(tokens, self.end).T, strict=True):
            state = torch.where(heard[:, None], self.gru(word, state), state)
        return (seen * state[:, None]).sum(dim=2)


class SpeakerNet(nn.Module):
    """Pictures come as bytes [B, K, SIDE, SIDE, 3], the target first."""

    def __init__(self, vocabulary: int, end: int, hidden: int, max_tokens: int) -> None:
        super().__init__()
        self.end, self.max_tokens = end, max_tokens
        self.eyes = Eyes(hidden)
        self.contrast = nn.Sequential(
            nn.BatchNorm1d(_ASPECTS), nn.Linear(_ASPECTS, hidden), nn.ReLU()
        )
        # Without a norm here and in `output`, ruling out unused words saturates the GRU.
        self.plan = nn.Sequential(nn.Linear(2 * hidden, hidden), nn.BatchNorm1d(hidden))
        self.embedding = nn.Embedding(vocabulary, _EMBEDDING)
        self.gru = nn.GRUCell(_EMBEDDING, hidden)
        self.output = nn.Sequential(
            nn.Linear(hidden, _EMBEDDING),
            nn.LayerNorm(_EMBEDDING),
            nn.Linear(_EMBEDDING, vocabulary),
        )

    def surprisal(self, pictures: Tensor, tokens: Tensor) -> Tensor:
        """The supervised loss: the mean over captions [B, T] of -log p(caption)."""
        spoken = up_to_end(tokens, self.end)
        logits = self.output(self._states(self._plan(pictures), tokens)[spoken])
        return nn.functional.cross_entropy(logits, tokens[spoken], reduction="sum") / len(tokens)

    def greedy(self, pictures: Tensor) -> Tensor:
        """Tokens [B, max_tokens + 1]."""
        return self._unroll(self._plan(pictures), lambda logits: logits.argmax(dim=1))

    def draft(self, pictures: Tensor, noise: GumbelNoise, temperature: float) -> RelaxedUtterances:
        """A sample from the speaker's own distribution."""
        plan, drawn = self._plan(pictures), []

        def choose(logits: Tensor) -> Tensor:
            drawn.append(noise(len(logits)))
            return (logits + drawn[-1]).argmax(dim=1)

        tokens = self._unroll(plan, choose)
        positions, rows = up_to_end(tokens, self.end)[:, :-1].T.nonzero(as_tuple=True)
        # All positions again, at once: word by word, each would make a gradient of every row of
        # the embedding and of the output layer.
        logits = self.output(self._states(plan, tokens)[rows, positions])
        limit = 1 / len(pictures)  # what a wrong word draws from a batch's mean supervised loss
        relaxed = relax(logits + torch.cat(drawn), temperature, limit)
        return RelaxedUtterances(tokens, (rows, positions), relaxed)

    def _states(self, state: Tensor, tokens: Tensor) -> Tensor:
        """[B, T, H] the state from which each of the tokens [B, T] is chosen."""
        states = []
        # The last column is `end`, which also starts.
        for previous in self.embedding(tokens.roll(1, dims=1)).unbind(1):
            state = self.gru(previous, state)
            states.append(state)
        return torch.stack(states, dim=1)

    @torch.no_grad()
    def _unroll(self, state: Tensor, choose: Callable[[Tensor], Tensor]) -> Tensor:
        rows = torch.arange(len(state), device=state.device)
        tokens = rows.new_full((len(rows), self.max_tokens + 1), self.end)
        words = torch.full_like(rows, self.end)
        for position in range(self.max_tokens):
            state = self.gru(self.embedding(words), state)
            words = choose(self.output(state))
            tokens[rows, position] = words
            going = words != self.end
            if not going.any():
                break
            rows, words, state = rows[going], words[going], state[going]
        return tokens

    def _plan(self, pictures: Tensor) -> Tensor:
        """[B, H] the target, and in each aspect how near the nearest distractor comes to it."""
        seen = self.eyes(pictures)
        aspects = nn.functional.normalize(seen.unflatten(2, (_ASPECTS, -1)), dim=3)
        likeness = (aspects[:, :1] * aspects[:, 1:]).sum(dim=3).amax(dim=1)
        return self.plan(torch.cat([seen[:, 0], self.contrast(likeness)], dim=1))
