"""The rounds that an analysis needs: the run's own, or else played now, through the cache."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from refgame_env.support.errors import RefgameError
from refgame_experiments.analyses.config import Analysis, NotApplicable
from refgame_experiments.analyses.frames import (
    by_speaker,
    corpus_of,
    read_rounds,
    round_key,
    steps_of,
    with_people,
)
from refgame_experiments.run import Run
from refgame_experiments.runs import paper

if TYPE_CHECKING:
    from refgame_experiments.analyses.player import Player

Value = TypeVar("Value")

_STEERING = ("self-aware", "audience-aware", "noise", "listener-stop")
_QUICK_LISTENERS = ("domain", "general", "contextual", "blind")
_REPLAYED_ROUNDS = 20
_PLUG_IN = "a plug-in of the run's would have to play; add --run-plugins"


class Gathered(NamedTuple):
    rounds: pd.DataFrame
    note: str
    """Which rounds these are, and where they came from."""


class Conditions:
    """What each part is given: the `run`, the `options`, and any age-of-acquisition `ratings`.

    `dataset_problem` says why the run's dataset cannot be loaded, if that is so.
    """

    def __init__(
        self, run: Run, options: Analysis, ratings: Mapping[str, float], dataset_problem: str | None
    ) -> None:
        self.run, self.options, self.ratings = run, options, ratings
        self._dataset_problem = dataset_problem
        self._split: str = run.results["benchmark"]["split"]
        self.listener: str = run.results["benchmark"]["listener"]
        # The speaker that the figures are about, by its name and by its label in the run.
        self.speaker = run.speakers.get(options.speaker, options.speaker)
        self.label = {name: label for label, name in run.speakers.items()}.get(self.speaker, "")
        self.own = read_rounds(run, h0_of=self.label)
        held = by_speaker(self.own)
        if lacking := run.speakers.keys() - held.keys():
            raise RefgameError(f"{run.folder} is damaged: it has no rounds of {min(lacking)}")
        self._held = {
            name: held[label].assign(speaker=name) for label, name in run.speakers.items()
        }
        self._replays = cache(self._replays_alike)

    @cached_property
    def corpus(self) -> pd.DataFrame:
        """The dataset's rounds, provided that the run's are still among them."""
        if self._dataset_problem:
            raise NotApplicable(f"the dataset cannot be loaded: {self._dataset_problem}")
        corpus, played = corpus_of(self.run.dataset), self.own.drop_duplicates("round_id")
        now = corpus.reindex(played["round_id"])[["domain", "picture"]]
        if (now.to_numpy() != played[["domain", "picture"]].to_numpy()).any():
            raise NotApplicable("the dataset no longer holds the rounds that the run played")
        return corpus

    @cached_property
    def obstacle(self) -> str | None:
        """Why nothing can be played, if that is so."""
        if not self.options.play:
            return "the run lacks the rounds, and --no-play was given"
        if self._is_barred(self.listener):
            return _PLUG_IN
        try:
            _ = self.corpus
        except NotApplicable as reason:
            return str(reason)
        return None

    @cached_property
    def player(self) -> "Player":
        if self.obstacle:
            raise NotApplicable(self.obstacle)
        from refgame_experiments.analyses.player import Player  # imports torch

        return Player(self.run)

    @cached_property
    def studied(self) -> Gathered:
        """The rounds of the speaker that the figures are about."""
        rounds, note = self.gather([self.speaker])
        return Gathered(rounds, f"{self.options.speaker}, {note}")

    @cached_property
    def steps(self) -> pd.DataFrame:
        """What that speaker planned at each step, and what people said in the same rounds."""
        return with_people(steps_of(self.studied.rounds), self.corpus["utterance"])

    @property
    def studies_the_papers_speaker(self) -> bool:
        return self.speaker == "audience-aware" and paper.applies_to(self.run.config)

    def with_oracles_marked(self) -> pd.DataFrame:
        """The run's own rounds."""
        summary = self.run.results["summary"]
        marks = {name: f"{name} (oracle)" for name, figures in summary.items() if figures["oracle"]}
        return self.own.assign(speaker=self.own["speaker"].cat.rename_categories(marks))

    def gather(
        self,
        speakers: Sequence[str],
        split: str | None = None,
        listener: str | None = None,
        enough: Sequence[str] = (),
    ) -> Gathered:
        """The rounds that all of `speakers` played, by default as the run plays.

        If nothing can be played, the speakers named in `enough` will do.
        """
        split, listener = split or self._split, listener or self.listener
        own = self._held if (split, listener) == (self._split, self.listener) else {}
        held = {speaker: own[speaker] for speaker in speakers if speaker in own}
        lacking, remark = [speaker for speaker in speakers if speaker not in held], ""
        if lacking and self.obstacle and held.keys() >= set(enough or speakers):
            remark = f" Left out: {', '.join(lacking)} ({self.obstacle})."
        elif lacking:
            remark = f" Played for this analysis: {', '.join(lacking)}."
            if not all(map(self._replays, held)):
                lacking = list(speakers)
                remark = " All played anew, as the networks at hand are not those of the run."
            limit = self._limit(lacking, split, listener)
            held |= {name: self.player.play(name, listener, split, limit) for name in lacking}
        rounds = _in_common([held[speaker] for speaker in speakers if speaker in held])
        return Gathered(rounds, self.describe(rounds, split) + remark)

    def gather_h0(self, speaker: str, limit: int) -> Gathered:
        """Rounds of the run's split, played again to have the `h0` of all of them."""
        if self._is_barred(speaker):
            raise NotApplicable(_PLUG_IN)
        rounds = self.player.play(speaker, self.listener, self._split, limit, every_h0=True)
        return Gathered(rounds, f"{speaker}, {self.describe(rounds)} Played for this analysis.")

    def describe(self, rounds: pd.DataFrame, split: str | None = None) -> str:
        count, targets, seeds = rounds[["round_id", "picture", "seed"]].nunique()
        withheld = ", previous mention withheld" * (self.run.config.previous == "none")
        return (
            f"{count:,} {split or self._split} rounds with {targets:,} targets"
            f"{withheld}, {seeds} seed{'s' * (seeds > 1)}."
        )

    def theirs(self, figures: dict[str, Value]) -> dict[str, Value]:
        """Some of the paper's figures, or none if this run plays another game."""
        return figures if paper.applies_to(self.run.config) else {}

    def _is_barred(self, agent: str) -> bool:
        """Analysing someone else's run must not execute the code that it names."""
        return ":" in agent and not self.options.run_plugins

    def _limit(self, speakers: Sequence[str], split: str, listener: str) -> int | None:
        config, sample = self.run.config, self.options.sample
        if split != self._split:
            return sample
        is_slow = listener not in _QUICK_LISTENERS or any(s in _STEERING for s in speakers)
        return min(sample, config.limit or sample) if is_slow else config.limit

    def _replays_alike(self, speaker: str) -> bool:
        """Whether the cache holds the networks that played the run, as far as a replay shows."""
        again = self.player.play(speaker, self.listener, self._split, _REPLAYED_ROUNDS)
        both = again.merge(self._held[speaker], on=round_key(again))
        is_near = np.isclose(both["score_x"], both["score_y"], 0.02, 0.02, equal_nan=True)
        is_alike = (both["utterance_x"] == both["utterance_y"]) & is_near
        # Not all, since rounding can change a word.
        return bool(is_alike.groupby(both["seed"]).mean().min() > 0.7)


def _in_common(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    rounds = pd.concat(frames, ignore_index=True)
    speakers = rounds.groupby(round_key(rounds), observed=True)["speaker"].transform("nunique")
    rounds = rounds[speakers == len(frames)]
    if rounds.empty:
        raise NotApplicable("the speakers that it compares played no round in common")
    return rounds
