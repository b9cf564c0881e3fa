"""Learning a listener from its choices, by choosing what to try on it."""

from functools import partial

import numpy as np
import torch

from refgame_agents.guidance.fitting import (
    MEMBERS,
    Trials,
    common_sense,
    fit_lexicon,
    lexicon_of,
    new_net,
)
from refgame_agents.guidance.search import Guide, Search, search
from refgame_agents.kit import SpeakerKit
from refgame_agents.models.lexicon import Lexicon, LexiconNet
from refgame_agents.training.stages import Curve
from refgame_env.game.randomness import derive_seed
from refgame_env.game.rounds import Rounds
from refgame_env.rules import deal
from refgame_env.support.errors import RefgameError
from refgame_env.support.fingerprints import digest
from refgame_env.support.progress import progress

# After people's utterances, short probes find the words that work; sentences then test them in use.
_PROBE = Search(beams=1, min_words=2, max_words=3, noise=1)
_SENTENCE = Search(beams=1, min_words=5, max_words=9, word_bonus=1, noise=0.7)
_PHASES = (None, _PROBE, _PROBE, _SENTENCE)
_GUIDANCE, _COMMON_SENSE = 6, 0.5
_BATCH = 512


def learn_listener(kit: SpeakerKit, rounds: Rounds, choices: int) -> LexiconNet:
    """A simulator of the kit's listener, from `choices` of its choices on `rounds`."""
    if choices < len(_PHASES):
        raise RefgameError(f"practising with a listener takes at least {len(_PHASES)} choices")
    inputs = digest([np.asarray(column).tolist() for column in vars(rounds).values()]), choices
    make, train = partial(new_net, kit.workbench), partial(_practise, kit, rounds, choices)
    return kit.trained("lexicon", __name__, inputs, make, train)


def _practise(kit: SpeakerKit, rounds: Rounds, choices: int, net: LexiconNet) -> Curve:
    bench, random = kit.workbench, np.random.default_rng(derive_seed(kit.seed, "practice"))
    rows = np.resize(random.permutation(len(rounds)), choices)
    sense = Guide(common_sense(kit), _COMMON_SENSE)
    trials: list[Trials] = []
    description = f"seed {kit.seed}: practising with the {kit.audience or 'chosen'} listener"
    with progress(description, choices) as advance:
        for style, phase in zip(_PHASES, np.array_split(rows, len(_PHASES)), strict=True):
            if style:
                so_far = new_net(bench)
                fit_lexicon(bench, so_far, Trials.concatenate(trials), epochs=5)
                lexicon = lexicon_of(bench, so_far)
            for start in range(0, len(phase), _BATCH):
                batch = deal(
                    rounds[phase[start : start + _BATCH]],
                    derive_seed(kit.seed, "lexicon", len(trials)),
                )
                if style:
                    texts = _try_out(kit, batch, lexicon, sense, style)
                else:
                    texts = kit.human_utterances(batch)
                trials.append(Trials.of(bench, texts, batch.images, kit.ask(batch, texts)))
                advance(len(batch))
        return fit_lexicon(bench, net, Trials.concatenate(trials), epochs=8)


def _try_out(
    kit: SpeakerKit, rounds: Rounds, lexicon: Lexicon, sense: Guide, style: Search
) -> list[str]:
    """Each round believes one member alone, so their disagreements get settled."""
    believed = torch.eye(MEMBERS)[torch.randint(MEMBERS, (len(rounds),))].to(lexicon.words)
    guides = [Guide(lexicon, _GUIDANCE, believed), sense]
    return kit.language_model.texts(search(kit.language_model, kit.view(rounds), guides, style))
