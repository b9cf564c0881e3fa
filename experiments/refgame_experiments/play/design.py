"""A study's design: which of a run's rounds it shows, and who hears them from which speaker."""

import random
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from pathlib import Path

import msgspec

from refgame_env.support.errors import RefgameError, require_integer, require_one_of
from refgame_env.support.progress import note
from refgame_experiments.play.study_files import (
    FORMAT,
    STUDY,
    Block,
    Design,
    Item,
    Materials,
    Trial,
    read_design,
    save_new_study,
)
from refgame_experiments.run import Run
from refgame_experiments.web.pictures import PLAYING_SIDE, Album
from refgame_experiments.web.sample import Situation, sample_situations

DEFAULT_ROUNDS = 60


def prepare_study(study: Path, design: Design) -> None:
    """Make the study. If it is there already, check that it is the one that is asked for."""
    if not (study / STUDY).exists():
        if study.exists() and (not study.is_dir() or any(study.iterdir())):
            raise RefgameError(
                f"{study} is not a study, nor empty; name a new folder for the study"
            )
        _create(study, design)
        return
    stored = read_design(study)
    for option, value in msgspec.structs.asdict(design).items():
        if value not in (None, getattr(stored, option)):
            raise RefgameError(
                f"the study in {study} was made with another --{option}; "
                "leave that option out to go on with it, or name a new folder"
            )


def schedule(blocks: list[Block], number: int, rng: random.Random) -> list[Trial]:
    """The trials of the participant who came after `number` others."""
    return [
        Trial(r.round_id, block.speakers[symbol], rng.sample(r.candidates, len(r.candidates)))
        for block in rng.sample(blocks, len(blocks))
        for r, symbol in zip(block.rounds, balanced_row(len(block.rounds), number), strict=True)
    ]


def balanced_row(size: int, number: int) -> list[int]:
    """A row of Williams's balanced Latin square.

    In `size` rows each symbol takes each place once. Each also follows every other equally often:
    in as many rows if `size` is even, and in twice as many if it is odd.
    """
    first = [(place + 1) // 2 if place % 2 else -place // 2 for place in range(size)]
    row = [(symbol + number) % size for symbol in first]
    return row[::-1] if size % 2 and number // size % 2 else row


def _create(study: Path, design: Design) -> None:
    if design.run is None:
        raise RefgameError(f"there is no study in {study} yet; make one with --run RUN")
    run = Run(design.run)
    seeds, summary = run.config.seeds, run.results["summary"]
    speakers = list(summary) if design.speakers is None else design.speakers
    _check(design, speakers, summary)

    size, seed = len(speakers), design.seed or 0
    count = design.rounds or max(DEFAULT_ROUNDS // size, 1) * size
    records = (
        record
        for record in run.records()
        if record.speaker in speakers
        and design.audience in (None, record.listener)
        and record.repetition in (None, 1)  # later words rest on a history that nobody is shown
    )
    # A round comes once for each seed, and only one of those can be used.
    situations = sample_situations(records, count * seeds, seed)
    rounds = _choose((_item(s) for s in situations if len(s) == size), count)
    if len(rounds) < (design.rounds or size):
        raise RefgameError(f"the study needs {count} rounds, but the run has only {len(rounds)}")

    secret = random.SystemRandom()
    secret.shuffle(rounds)
    starts = range(0, len(rounds) - size + 1, size)
    blocks = [Block(secret.sample(speakers, size), rounds[at : at + size]) for at in starts]
    pictures = _pictures(run, {name for b in blocks for r in b.rounds for name in r.candidates})
    design = Design(design.run, speakers, len(blocks) * size, design.audience, seed)
    save_new_study(study, Materials(FORMAT, design, blocks, sorted(pictures)), pictures)


def _check(design: Design, speakers: list[str], summary: dict[str, dict]) -> None:
    if not speakers or len(set(speakers)) < len(speakers):
        raise RefgameError("name at least one speaker, and none of them twice")
    for speaker in speakers:
        require_one_of("speaker", speaker, summary)
    if design.audience is not None:
        require_one_of("audience", design.audience, summary[speakers[0]]["matrix"])
    if design.rounds is not None and require_integer("--rounds", design.rounds, 1) % len(speakers):
        raise RefgameError(
            f"--rounds must be a multiple of {len(speakers)}, so that each speaker gets as many"
        )


def _item(situation: Situation) -> Item:
    r = next(iter(situation.values()))
    said = {speaker: record.utterance for speaker, record in situation.items()}
    return Item(r.seed, r.listener, r.domain, r.round_id, r.candidates, r.target, said)


def _choose(rounds: Iterable[Item], count: int) -> list[Item]:
    """Up to `count` different rounds, from the cells of the matrix in turn.

    Each has the least used target on offer, as a target that comes back is easier to guess.
    """
    cells: dict[tuple[str, str], list[Item]] = defaultdict(list)
    for round_ in rounds:
        cells[round_.listener, round_.domain].append(round_)
    turns = deque(cells.values())
    chosen: dict[str, Item] = {}
    uses: Counter[str] = Counter()
    while turns and len(chosen) < count:
        if unused := [r for r in turns.popleft() if r.round_id not in chosen]:
            best = min(unused, key=lambda r: uses[r.candidates[r.target]])
            chosen[best.round_id] = best
            uses[best.candidates[best.target]] += 1
            turns.append(unused)
    return list(chosen.values())


def _pictures(run: Run, names: set[str]) -> dict[str, bytes]:
    if not run.gallery.has_pictures:
        note("the dataset has no pictures, so participants will see the candidates' ids")
        return {}
    album = Album(run.gallery, PLAYING_SIDE)
    return {name: album.webp(name) for name in names}
