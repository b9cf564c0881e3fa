"""Each role's spaces. Observations are flat Dicts of Boxes, which every RL library can read."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Space
from numpy.typing import NDArray
from PIL import Image

from refgame_env.data.dataset import Dataset
from refgame_env.data.gallery import Gallery
from refgame_env.envs.options import Options
from refgame_env.game.randomness import KEY_LIMIT
from refgame_env.game.state import SPEAKER
from refgame_env.game.vocabulary import MAX_TEXT_BYTES


class ObservationSpace(Dict):
    """Names its dataset, because spaces are all that stable-baselines3 tells a policy.

    Saved policies refer to this class by its path, and fit only a space with the same keys.
    """

    def __init__(self, boxes: dict[str, Space[Any]], dataset_name: str) -> None:
        super().__init__(boxes)
        self.dataset_name = dataset_name

    def contains(self, x: Any) -> bool:
        """Any mapping will do, such as a vector environment's final observation."""
        return isinstance(x, Mapping) and super().contains(dict(x))


def action_space(role: str, dataset: Dataset) -> Space[Any]:
    if role == SPEAKER:
        return MultiDiscrete([len(dataset.vocabulary)] * dataset.max_tokens)
    return Discrete(dataset.candidate_count)


def observation_space(role: str, dataset: Dataset, options: Options) -> Dict:
    count, last_round = dataset.candidate_count, len(dataset.rounds) - 1
    boxes: dict[str, Space[Any]] = {
        "my_turn": _integers(0, 1),
        "gallery": _integers(0, dataset.gallery.tag),
        "images": _integers(0, len(dataset.gallery) - 1, count),
    }
    if (table := picture_table(dataset.gallery, options)) is not None:
        low, high = (0, 255) if options.observation == "pixels" else (table.min(), table.max())
        boxes[options.observation] = Box(low, high, (count, *table.shape[1:]), table.dtype.type)
    text = "previous" if role == SPEAKER else "utterance"
    boxes[f"{text}_bytes"] = Box(0, 255, (MAX_TEXT_BYTES,), np.uint8)
    boxes[f"{text}_tokens"] = _integers(0, len(dataset.vocabulary) - 1, dataset.max_tokens)
    if in_games := options.plays_games(dataset):
        recorded = dataset.rounds.repetition
        most = options.repetitions or (1 if recorded is None else int(recorded.max()))
        boxes |= {
            "repetition": _integers(1, most),
            "last_target": _integers(-1, count - 1),
            "last_choice": _integers(-1, count - 1),
        }
    if role == SPEAKER:
        # A speaker's own mentions of a picture are limited only by the episode's length.
        is_own = in_games or options.previous == "own"
        mentions = KEY_LIMIT if is_own else int(dataset.rounds.mention.max())
        boxes |= {
            "round": _integers(0, last_round),
            "target": _integers(0, count - 1),
            "domain": _integers(0, len(dataset.domains) - 1),
            "mention": _integers(1, mentions),
            "key": _integers(0, KEY_LIMIT - 1),
            "last_choice": _integers(-1, count - 1),
            "last_round": _integers(-1, last_round),
        }
    return ObservationSpace(boxes, dataset.name)


def picture_table(gallery: Gallery, options: Options) -> NDArray[Any] | None:
    """[N, ...] what an observation holds of each picture, if anything beside its index."""
    if options.observation == "pixels":
        return _thumbnails(gallery, options.picture_size)
    return gallery.features if options.observation == "features" else None


@lru_cache(maxsize=4)
def _thumbnails(gallery: Gallery, side: int) -> NDArray[np.uint8]:
    pictures = (Image.fromarray(gallery.picture(image)) for image in range(len(gallery)))
    return np.stack([np.asarray(picture.resize((side, side))) for picture in pictures])


def _integers(low: int, high: int, length: int = 1) -> Box:
    # Gymnasium warns of a Box with only one value, as `domain` has in a dataset of one domain.
    return Box(low, max(high, low + 1), (length,), np.int64)
