"""Paired differences between speakers, within a run, across runs, or in a study."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pandas as pd

from refgame_env.support.errors import RefgameError, require_one_of
from refgame_env.support.progress import note
from refgame_experiments import statistics
from refgame_experiments.play.study_files import ANSWERS, STUDY, read_answers, read_design
from refgame_experiments.pragmatics.config import HELD_OUT
from refgame_experiments.run import Run
from refgame_experiments.runs.flags import flags
from refgame_experiments.runs.messages import MEASURES, measure_messages
from refgame_experiments.runs.records import ROUNDS
from refgame_experiments.runs.summary import in_order
from refgame_experiments.runs.tables import PEOPLE, by_repetition, messages_table
from refgame_experiments.statistics import Estimate
from refgame_experiments.table import Table, number, p_value

# What agrees when two rows are the same round. Datasets can share an id by chance.
_ROUND = ["seed", "listener", "round_id", "picture", "candidates"]
_PLACE_IN_GAME = ["game", "repetition"]
_TRANSFER = "Transfer listener"
_PAIRED_MEASURES = ("words", "novelty", "within")
"""Likeness across pairs depends on the other games in a run, so it cannot be paired by game."""
_WIDEST_TIME_RATIO = 10


@dataclass(frozen=True)
class _Speaker:
    """One speaker's rounds in one folder."""

    name: str
    rounds: dict[str, pd.DataFrame]
    """Under "" all of them, and under a breakdown's heading the same with a column `group`."""
    has_domain: bool
    dataset: set[str]
    """Its name and hashes; a study has none. Any one in common marks the same dataset: moving a
    folder changes its name, and a new release may change a built-in's hashes."""
    curves: Sequence[tuple[str, Mapping[str, Any]]] = ()
    """In games, its figures by repetition, and then any of people's in the same games."""

    @property
    def is_study(self) -> bool:
        return "participant" in self.rounds[""]


class _Pair(NamedTuple):
    """Two speakers' rows for the rounds that both played, and the cells that name them."""

    labels: list[str]
    first: pd.DataFrame
    second: pd.DataFrame


class _Shown(msgspec.Struct, gc=False):
    candidates: list[str]


def compare(
    folders: Sequence[Path | str],
    speakers: Sequence[str] = (),
    against: str | None = None,
    by: Sequence[str] = (),
) -> dict[str, Table]:
    """Each speaker's `accuracy`, and the `differences` of every pair or of each `against` one.

    Both come again with `-transfer` in their names if a run has transfer listeners, and with
    `-by-COLUMN` for each column in `by`. A study also gives `response-times`. Games are always
    broken down by repetition, and also give `messages` and `differences-in-MEASURE`.
    """
    paths = list(dict.fromkeys(Path(folder).expanduser() for folder in folders))
    columns = [by] if isinstance(by, str) else list(by)
    chosen, sentences = _read(paths, speakers, against, columns)
    pairs = _pairs(chosen, against)
    breakdowns = {"": ("", ""), _TRANSFER: ("-transfer", ", with transfer listeners")}
    columns += ["repetition"]  # only the speakers that played games have it
    breakdowns |= {c: (re.sub(r"\W+", "-", f"-by-{c}"), f", by {c}") for c in columns}

    tables = {}
    for heading, (suffix, subtitle) in breakdowns.items():
        if having := [speaker for speaker in chosen if heading in speaker.rounds]:
            tables[f"accuracy{suffix}"] = _accuracies(having, heading, subtitle)
        by_pair = [list(_in_common(*pair, heading)) for pair in pairs]
        if paired := [pair for found in by_pair for pair in found]:
            unpaired = sum(not found for found in by_pair)
            title = f"Paired differences in accuracy (points){subtitle}"
            tables[f"differences{suffix}"] = _differences(title, paired, heading, unpaired)
            if chosen[0].is_study and not heading:
                tables["response-times"] = _response_times(paired, unpaired)
        elif not heading and chosen[0].is_study:
            note("there are no differences yet: no round has been heard from two of the speakers")
        elif not heading:
            raise RefgameError(
                "no two speakers played a round in common; runs must share a split, a seed and any "
                "games, and their listeners must both have domains or both have none"
            )
    tables |= _messages(chosen, pairs)
    return {name: table.flagged(sentences) for name, table in tables.items()}


def _read(
    folders: Sequence[Path], names: Sequence[str], against: str | None, by: Sequence[str]
) -> tuple[list[_Speaker], list[str]]:
    """The speakers named, or all if none is, and the one called `against`; and their flags."""
    chosen, known, sentences = [], [], []
    for folder in folders:
        run = None if (folder / ANSWERS).exists() else Run(folder)
        found = list(_read_run(run, by) if run else _read_study(folder, by))
        known += [speaker.name for speaker in found]
        prefix = f"{folder}:" if len(folders) > 1 else ""
        kept = [s for s in found if not names or s.name in names or prefix + s.name == against]
        chosen += [replace(speaker, name=prefix + speaker.name) for speaker in kept]
        if run and kept:
            own = flags(run.results, [speaker.name for speaker in kept])
            sentences += [f"{prefix} {sentence}".strip() for sentence in own]
    for name in names:
        require_one_of("speaker", name, dict.fromkeys(known))
    return chosen, sentences


def _read_run(run: Run, by: Sequence[str]) -> Iterator[_Speaker]:
    name = run.results.get("benchmark", {}).get("dataset")  # `refgame pragmatics` has none
    dataset = {name, *map(str, run.results["data_hashes"].values())} - {None}
    rounds, decode = run.rounds, msgspec.json.Decoder(_Shown).decode
    with (run.folder / ROUNDS).open("rb") as lines:
        rounds = rounds.assign(candidates=[_unordered(decode(line).candidates) for line in lines])
    if "pragmatics" in run.results:  # as in its own tables, no teacher scores a speaker
        rounds = rounds[rounds["listener"].str.startswith(HELD_OUT)]
    is_one_listener = rounds["listener"].nunique() == 1
    if is_one_listener:  # it is recorded by name, which would keep two runs from pairing
        rounds = rounds.assign(listener="")
    if "game" in rounds:
        rounds, by = measure_messages(rounds), [*by, "repetition"]

    frames = {"": rounds} | {column: rounds.assign(group=run.column(column)) for column in by}
    if heard := [
        rounds.assign(group=listener, correct=own["correct"], failed=own["failed"])
        for listener, own in run.transfer.items()
    ]:
        frames[_TRANSFER] = pd.concat(heard, ignore_index=True)
    has_domain = bool(run.results.get("listener_has_domain")) and not is_one_listener
    curves = by_repetition(run.results)
    people = curves[len(run.results["summary"]) :] if curves else []
    for speaker in rounds["speaker"].unique():
        own = {heading: frame[frame["speaker"] == speaker] for heading, frame in frames.items()}
        curve = [named for named in curves if named[0] == speaker][:1]
        yield _Speaker(speaker, own, has_domain, dataset, curve + people)


def _read_study(folder: Path, by: Sequence[str]) -> Iterator[_Speaker]:
    rows = [
        (
            *(a.participant, a.speaker, a.domain, a.seed, a.listener, a.round_id),
            *(a.candidates[a.target], _unordered(a.candidates), a.choice == a.target),
            np.log(max(a.response_ms, 1)),
        )
        for a in read_answers(folder)
    ]
    if not rows:
        raise RefgameError(f"nobody has answered in the study {folder} yet")
    columns = ["participant", "speaker", "domain", *_ROUND, "correct", "log_time"]
    rounds = pd.DataFrame(rows, columns=columns)
    for column in by:
        require_one_of("column of a study", column, ["domain", "listener", "participant"])
    # Not in the order of the answers, which would leave the sign of a difference to chance.
    planned = (folder / STUDY).exists() and read_design(folder).speakers
    for speaker in planned or sorted(rounds["speaker"].unique()):
        if len(own := rounds[rounds["speaker"] == speaker]):
            frames = {"": own} | {column: own.assign(group=own[column]) for column in by}
            yield _Speaker(speaker, frames, False, set())


def _unordered(candidates: Iterable[str]) -> int:
    return hash(frozenset(candidates))


def _pairs(speakers: Sequence[_Speaker], against: str | None) -> list[tuple[_Speaker, _Speaker]]:
    if len({speaker.is_study for speaker in speakers}) > 1:
        raise RefgameError("a study cannot be paired with a run: other listeners played them")
    pairs = [(second, first) for first, second in combinations(speakers, 2)]
    if against:
        require_one_of("speaker", against, [speaker.name for speaker in speakers])
        [reference] = [speaker for speaker in speakers if speaker.name == against]
        pairs = [(speaker, reference) for speaker in speakers if speaker is not reference]
    if not pairs and not any(speaker.is_study for speaker in speakers):
        raise RefgameError("there is nothing to compare: it takes two speakers, or two runs")
    for first, second in pairs:
        if not (first.is_study or first.dataset & second.dataset):
            raise RefgameError(f"{first.name} and {second.name} played different datasets")
    return pairs


def _in_common(first: _Speaker, second: _Speaker, heading: str) -> Iterator[_Pair]:
    if heading not in first.rounds or heading not in second.rounds:
        return
    one, other = first.rounds[heading], second.rounds[heading]
    ones, others = (_distinct(rounds) for rounds in (one, other))
    if list(ones) == list(others):  # or else only one of them played games
        shared = ones.merge(others)
        against = dict(_subsets(other.merge(shared), second.has_domain))
        for labels, own in _subsets(one.merge(shared), first.has_domain):
            yield _Pair([first.name, second.name, *labels], own, against[labels])


def _distinct(rounds: pd.DataFrame) -> pd.DataFrame:
    return rounds.filter([*_ROUND, *_PLACE_IN_GAME, "group"]).drop_duplicates()


def _subsets(
    rounds: pd.DataFrame, has_domain: bool
) -> Iterator[tuple[tuple[str, ...], pd.DataFrame]]:
    """The rounds of each row of a table, after the cells that name them. 9 comes before 10."""
    if "group" in rounds:
        groups = {str(group): own for group, own in rounds.groupby("group", observed=True)}
        for group in in_order(groups):
            for labels, part in _subsets(groups[group].drop(columns="group"), has_domain):
                yield (group, *labels), part
    elif has_domain:
        for is_inside in sorted(rounds["inside"].unique(), reverse=True):
            yield ("IND" if is_inside else "OOD",), rounds[rounds["inside"] == is_inside]
    elif len(rounds):
        yield ("all",), rounds


def _accuracies(speakers: Sequence[_Speaker], heading: str, subtitle: str) -> Table:
    subsets = [
        ([speaker.name, *labels], own)
        for speaker in speakers
        for labels, own in _subsets(speaker.rounds[heading], speaker.has_domain)
    ]
    frames = [own for _, own in subsets]
    extras: dict[str, Callable[[pd.DataFrame], str]] = {}
    if speakers[0].is_study:
        extras["Correct"] = lambda own: f"{own['correct'].sum():,}"
    elif any(own["failed"].any() for own in frames):
        extras["Failed (%)"] = lambda own: number(100 * own["failed"].mean())
    factors = _factors(frames)
    rows = [
        [
            *(*labels, f"{len(own):,}", *(extra(own) for extra in extras.values())),
            *_counts(factors, own),
            statistics.percentage(own, "correct", *_design(own)).text(),
        ]
        for labels, own in subsets
    ]
    words = ["Speaker", *filter(None, [heading]), "Rounds"]
    header = [*words, "Played", *extras, *factors.values(), "Accuracy [95% CI]"]
    return Table(f"Accuracy (%){subtitle}", header, rows, _method(frames), len(words))


def _differences(
    title: str,
    pairs: Sequence[_Pair],
    heading: str,
    unpaired: int,
    column: str = "correct",
    show: Callable[[Estimate], Estimate] = Estimate.in_points,
    remark: str = "",
) -> Table:
    found = [statistics.difference(a, b, column, *_design(a)) for _, a, b in pairs]
    p_values = statistics.holm([difference.p for difference in found])
    frames = [pair.first for pair in pairs]
    factors = _factors(frames)
    rows = [
        [
            *(*labels, f"{len(_distinct(first)):,}", *_counts(factors, first, second)),
            *(show(difference.estimate).text(sign="+"), p_value(p)),
        ]
        for (labels, first, second), difference, p in zip(pairs, found, p_values, strict=True)
    ]
    tested = sum(not math.isnan(p) for p in p_values)
    words = ["Speaker", "Against", *filter(None, [heading]), "Rounds"]
    return Table(
        title,
        [*words, "Paired", *factors.values(), "Difference [95% CI]", "p (Holm)"],
        rows,
        f"Paired: the rounds that both played, once per seed and listener. {_method(frames)}"
        + f" Each interval stands alone; p is corrected for all {tested} tests." * (tested > 1)
        + f" Pairs left out, with no round in common: {unpaired}." * bool(unpaired)
        + remark,
        len(words),
    )


def _messages(
    speakers: Sequence[_Speaker], pairs: Sequence[tuple[_Speaker, _Speaker]]
) -> dict[str, Table]:
    """The measures of messages in games. People stand once, or once for each set of games."""
    curves = [(speaker.name, speaker.curves[0][1]) for speaker in speakers if speaker.curves]
    people: dict[str, tuple[str, Mapping[str, Any]]] = {}
    for speaker in speakers:
        for _, curve in speaker.curves[1:]:
            label = f"{PEOPLE}, in the games of {speaker.name}" if people else PEOPLE
            people.setdefault(repr(curve), (label, curve))
    tables = {"messages": messages_table([*curves, *people.values()])} if curves else {}

    in_common = [found for pair in pairs for found in _in_common(*pair, "repetition")]
    for measure in _PAIRED_MEASURES:
        having = (
            _Pair(labels, first.dropna(subset=measure), second.dropna(subset=measure))
            for labels, first, second in in_common
            if measure in first  # outside games, a dataset's own column may have that name
        )
        if paired := [pair for pair in having if len(pair.first) and len(pair.second)]:
            title = f"Paired differences by repetition: {MEASURES[measure].lower()}"
            tables[f"differences-in-{measure}"] = _differences(
                title, paired, "repetition", 0, measure, lambda same: same
            )
    return tables


def _response_times(pairs: Sequence[_Pair], unpaired: int) -> Table:
    """By the geometric mean, as a plain one is decided by whoever took a break in a round."""

    def in_percent(log_ratio: Estimate) -> Estimate:
        if log_ratio.high - log_ratio.low > math.log(_WIDEST_TIME_RATIO):
            log_ratio = log_ratio._replace(low=math.nan, high=math.nan)
        return Estimate(*100 * np.expm1(log_ratio))

    title = "Paired differences in response time (% of the geometric mean)"
    remark = (
        " No interval is given where too few answers would leave it spanning a factor of more "
        f"than {_WIDEST_TIME_RATIO}."
    )
    return _differences(title, pairs, "", unpaired, "log_time", in_percent, remark)


def _design(rounds: pd.DataFrame) -> tuple[Sequence[str], Sequence[str]]:
    """What weighs the same, and what is resampled."""
    if "participant" in rounds:
        return statistics.STUDY
    return statistics.CELLS, statistics.factors_of(rounds)


def _factors(frames: Sequence[pd.DataFrame]) -> dict[str, str]:
    """What is resampled, each with the heading of the column that counts it."""
    return {factor: f"{factor.title()}s" for rounds in frames for factor in _design(rounds)[1]}


def _counts(factors: Iterable[str], *sides: pd.DataFrame) -> list[str]:
    return [f"{len(set().union(*(side.get(f, ()) for side in sides))):,}" for f in factors]


def _method(frames: Sequence[pd.DataFrame]) -> str:
    if "participant" in frames[0]:
        weights = (
            "Each round weighs the same, however many people heard it, so accuracy can differ "
            "from the share of answers that were correct."
        )
    elif any(rounds["domain"].nunique() > 1 for rounds in frames):
        weights = "Each domain weighs the same, as does each listener and seed."
    else:
        weights = "Each round weighs the same."
    names = {"picture": "target pictures", "game": "whole games"}
    *others, last = (names.get(factor, f"{factor}s") for factor in _factors(frames))
    return f"{weights} Intervals resample {', '.join(others)} and {last}." + "".join(
        f" With one {factor}, they say nothing of other {factor}s."
        for factor in _factors(frames)
        if any(factor in rounds and rounds[factor].nunique() == 1 for rounds in frames)
    )
