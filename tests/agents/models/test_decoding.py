"""The sampler, against its textbook definition."""

import numpy as np
import pytest
import torch

from refgame_agents.models.decoding import decode, sample_nucleus, word_noise
from refgame_env.game.vocabulary import EOS, PAD

DRAWS = 20_000
PROBABILITIES = {
    "peaked": [0.02, 0.0, 0.62, 0.05, 0.2, 0.11],
    "flat": np.random.default_rng(0).dirichlet(np.full(30, 3.0)).tolist(),
}


def sample(logits, top_p, keys, position):
    return sample_nucleus(logits, top_p, torch.tensor(word_noise(keys, np.array([position]))[0]))


def nucleus_by_sorting(probabilities, top_p):
    kept = np.zeros(len(probabilities))
    for word in np.argsort(probabilities)[::-1]:
        kept[word] = probabilities[word]
        if kept.sum() >= top_p:
            break
    return kept / kept.sum()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("top_p", [0, 0.3, 0.7, 0.9, 1])
@pytest.mark.parametrize("name", PROBABILITIES)
def test_the_nucleus_sampler_has_the_distribution_that_sorting_gives(name, top_p, dtype):
    probabilities = PROBABILITIES[name]
    logits = torch.tensor(probabilities, dtype=dtype).log().repeat(DRAWS, 1)
    words = sample(logits, top_p, np.arange(DRAWS), position=3)
    shares = np.bincount(words, minlength=len(probabilities)) / DRAWS
    expected = nucleus_by_sorting(probabilities, top_p)
    # Four standard errors, which is none at all outside the nucleus.
    assert (abs(shares - expected) <= 4 * np.sqrt(expected * (1 - expected) / DRAWS)).all()


def test_a_draw_depends_on_its_key_and_position_alone():
    logits = torch.from_numpy(np.random.default_rng(0).normal(size=(200, 30)))
    keys = np.arange(200)
    words = sample(logits, 0.6, keys, 0)
    assert torch.equal(sample(logits[50:70], 0.6, keys[50:70], 0), words[50:70])
    assert not torch.equal(sample(logits, 0.6, keys, 1), words)
    assert not torch.equal(sample(logits, 0.6, keys + 1, 0), words)


def test_decoding_ends_each_row_at_its_own_end_or_at_the_limit():
    class Scripted:
        script = torch.tensor([[7, EOS, 9, 9], [EOS, 9, 9, 9], [5, 6, 7, 8], [8, 5, EOS, 9]])

        def advance(self, words):
            due, self.script = self.script[:, 0], self.script[:, 1:]
            return torch.nn.functional.one_hot(due, 10).float().log()

        def keep(self, rows):
            self.script = self.script[rows]

    tokens = decode(Scripted(), np.arange(4), 0.9, 3, torch.device("cpu"))
    assert tokens.tolist() == [[7, PAD, PAD], [PAD, PAD, PAD], [5, 6, 7], [8, 5, PAD]]


@pytest.mark.parametrize("words", [512, 1000])
@pytest.mark.parametrize("top_p", [0.3, 0.9, 1])
def test_a_large_batch_draws_what_its_rows_would_alone(words, top_p):
    random = np.random.default_rng(0)
    logits = torch.tensor(random.normal(size=(150, words)) * random.uniform(0, 4, (150, 1)))
    logits[::3, : words - 20] = -torch.inf
    keys = np.arange(150)
    alone = [sample(logits[[row]], top_p, keys[[row]], 3).item() for row in keys]
    assert sample(logits, top_p, keys, 3).tolist() == alone
