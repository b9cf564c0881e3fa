"""What the explorer shows: as much of a seeded sample, with its pictures, as there is room for."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from refgame_env.support.errors import RefgameError
from refgame_env.support.progress import note
from refgame_experiments.run import Run
from refgame_experiments.runs.records import Record
from refgame_experiments.web.pages import embedded_size, shown_scores, shown_steps
from refgame_experiments.web.pictures import Album, data_url
from refgame_experiments.web.sample import Situation, sample_situations

_MOST_PICTURES = 1500
"""More would be too small to make out, and slow to prepare."""
_SMALLEST_SIDE, _LARGEST_SIDE, _QUALITY = 128, 288, 70
_BYTES_PER_PIXEL = 0.4
"""Of a square of that side: about twice what a photo takes, which leaves room for the text."""


def explorer_data(
    run: Run, shorten: Callable[[str], str], count: int, seed: int, room: int
) -> dict[str, Any]:
    """At most `count` rounds, in less than `room` bytes of the page.

    `shorten` takes the folders out of a name.
    """
    matrix = next(iter(run.results["summary"].values()))["matrix"]
    per_cell = math.ceil(count / sum(map(len, matrix.values())))
    situations = sample_situations(run.records(), per_cell, seed)[:count]

    places: dict[str, int] = {}
    rounds, pictures_needed = [], []
    for situation in situations:
        if len(places) >= _MOST_PICTURES:
            break
        rounds.append(_round(situation, places, shorten))
        pictures_needed.append(len(places))
    pictures, problem = _pictures(run, list(places), room)
    pictures = [picture | {"name": shorten(picture["name"])} for picture in pictures]
    if problem:
        note(f"the report shows names in place of pictures: {problem}")

    data: dict[str, Any] = {"rounds": [], "pictures": [], "lacksPictures": bool(problem)}
    room -= embedded_size(data)
    for shown, needed in zip(rounds, pictures_needed, strict=True):
        new_pictures = pictures[len(data["pictures"]) : needed]
        room -= embedded_size([shown, new_pictures])
        if room <= 0:
            break
        data["rounds"].append(shown)
        data["pictures"] += new_pictures
    if len(data["rounds"]) < len(situations):
        note(f"the report has room for {len(data['rounds']):,} of the sample's rounds")
    return data


def _round(
    situation: Situation, places: dict[str, int], shorten: Callable[[str], str]
) -> dict[str, Any]:
    """Gives each picture that is new to `places` the next place."""
    first = next(iter(situation.values()))
    return {
        "id": shorten(first.round_id),
        "seed": first.seed,
        "listener": shorten(first.listener),
        "domain": first.domain,
        "mention": first.mention,
        "game": first.game,
        "repetition": first.repetition,
        "plays": [_play(record, places, shorten) for record in situation.values()],
    }


def _play(record: Record, places: dict[str, int], shorten: Callable[[str], str]) -> dict[str, Any]:
    return {
        "speaker": shorten(record.speaker),
        "candidates": [places.setdefault(name, len(places)) for name in record.candidates],
        "target": record.target,
        "choice": record.choice,
        "utterance": record.utterance,
        "scores": None if record.error else shown_scores(record.scores),
        "error": record.error and shorten(record.error),
        "steps": shown_steps((step.utterance, step.simulator_choice) for step in record.trace),
    }


def _pictures(run: Run, names: list[str], room: int) -> tuple[list[dict[str, str]], str]:
    """The pictures, or else their names alone and the reason."""
    side = math.sqrt(max(room, 0) / max(len(names), 1) / _BYTES_PER_PIXEL)
    try:
        album = Album(run.gallery, int(min(max(side, _SMALLEST_SIDE), _LARGEST_SIDE)), _QUALITY)
        contents = list(map(album.webp, names[:1]))  # alone, as it may start a download
        with ThreadPoolExecutor() as pool:
            contents += pool.map(album.webp, names[1:])
    except RefgameError as error:
        return [{"name": name} for name in names], str(error)
    return [{"name": n, "src": data_url(c)} for n, c in zip(names, contents, strict=True)], ""
