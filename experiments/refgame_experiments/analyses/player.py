"""Playing more rounds with a run's settings and seeds."""

from dataclasses import replace
from functools import cache

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from refgame_agents import Listener, Speaker
from refgame_agents.loading.loader import load
from refgame_env import rules
from refgame_env.game.rounds import Rounds
from refgame_env.support.errors import RefgameError
from refgame_experiments.analyses.config import NotApplicable
from refgame_experiments.analyses.frames import add_h0, rounds_of
from refgame_experiments.benchmark import choose_rounds
from refgame_experiments.run import Run
from refgame_experiments.runs.match import ROUNDS_WITH_H0, play_match
from refgame_experiments.runs.records import Record


class Player:
    def __init__(self, run: Run) -> None:
        self._run, self._zoo = run, cache(run.zoo)

    def play(
        self, speaker: str, listener: str, split: str, limit: int | None, every_h0: bool = False
    ) -> pd.DataFrame:
        """Each of the run's seeds plays `limit` rounds, drawn as `--limit` draws them.

        To keep `every_h0`, they are played in as many matches as that takes; games never are.
        """
        frames = []
        try:
            speaking, listening = load(Speaker, speaker), load(Listener, listener)
            has_domain = listening.has_domain and len(self._run.dataset.domains) > 1
            for seed in self._run.seeds:
                dealt = self._deal(seed, split, limit)
                size = ROUNDS_WITH_H0 if every_h0 and dealt.game is None else len(dealt)
                for rounds in (dealt[start : start + size] for start in range(0, len(dealt), size)):
                    match = play_match(self._zoo(seed), speaking, listening, rounds)
                    records = msgspec.json.Decoder(Record).decode_lines(match.lines)
                    frames.append(rounds_of(records, has_domain))
                    add_h0(frames[-1], match.h0)
        except RefgameError as error:
            raise NotApplicable(f"{speaker} cannot play: {error}") from None
        return pd.concat(frames, ignore_index=True)

    def understood(self, said: pd.DataFrame, split: str) -> NDArray[np.bool_]:
        """Whether the run's listener finds the target on hearing each row's utterance."""
        recipe, answers = load(Listener, str(self._run.config.listener)), np.zeros(len(said), bool)
        said = said.reset_index(drop=True)
        for seed in self._run.seeds:
            dealt = self._deal(seed, split, None)
            names = pd.Index(self._run.dataset.round_names[dealt.ids])
            for name, rows in said[said["seed"] == seed].groupby("listener", observed=True):
                rounds = dealt[names.get_indexer(pd.Index(rows["round_id"]))]
                domain = str(name) if recipe.has_domain else None
                zoo = self._zoo(seed)
                audience = zoo.audience(zoo.listener_spec(recipe, domain))
                choices = audience.choose(rounds, rows["utterance"].tolist())
                answers[rows.index] = choices == rounds.target
        return answers

    def _deal(self, seed: int, split: str, limit: int | None) -> Rounds:
        if split not in self._run.dataset.splits:
            raise NotApplicable(f"the dataset has no {split} split")
        config = replace(self._run.config, split=split, limit=limit)
        return rules.deal(choose_rounds(self._run.dataset, config), seed)
