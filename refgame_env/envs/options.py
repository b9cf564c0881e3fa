"""The options that every environment takes."""

from dataclasses import dataclass, fields
from os import PathLike
from typing import Any, Literal

from refgame_env.data import GENERATED, load_dataset
from refgame_env.data.dataset import Dataset
from refgame_env.support.errors import RefgameError, brief, require_integer, require_one_of

RENDER_MODES = ("ansi", "rgb_array", "human")

DatasetLike = Dataset | str | PathLike[str]
"""A dataset, a built-in one's name, or a folder."""


@dataclass(frozen=True)
class Options:
    """What every environment takes, as keywords.

    Args:
        split: The rounds to play.
        domain: None plays every domain.
        rounds_per_episode: A number, or "all": the split exactly once. By default, one round or one
            whole game.
        previous: The previous mention: the dataset's, none, or the speaker's own, as it is in
            games.
        observation: What an observation holds of the candidates, beside their indices.
        picture_size: The side of a picture in pixel observations.
        render_mode: Text for "ansi", a picture for "rgb_array"; "human" prints the text at each
            step.
        encoder: The encoder of a dataset of photos that is given by name or as a folder.
        repetitions: Makes an episode a game: the same candidates, each the target once per
            repetition.
    """

    split: str = "train"
    domain: str | None = None
    rounds_per_episode: int | Literal["all"] | None = None
    previous: Literal["human", "none", "own"] = "human"
    observation: Literal["features", "indices", "pixels"] = "features"
    picture_size: int = 64
    render_mode: str | None = None
    encoder: str | None = None
    repetitions: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.split, str):  # a dataset would take None for its test split
            raise RefgameError(f"split must be a split's name, not {brief(self.split)}")
        require_one_of("previous", self.previous, ("human", "none", "own"))
        require_one_of("observation", self.observation, ("features", "indices", "pixels"))
        require_integer("picture_size", self.picture_size, least=1)
        if self.repetitions is not None:
            require_integer("repetitions", self.repetitions, least=1)
            if self.rounds_per_episode is not None:
                raise RefgameError("with repetitions an episode is a game; drop rounds_per_episode")
        if self.rounds_per_episode not in ("all", None):
            require_integer('rounds_per_episode, unless "all",', self.rounds_per_episode, least=1)
        if self.render_mode is not None:
            require_one_of("render_mode", self.render_mode, RENDER_MODES)

    @classmethod
    def parse(cls, given: dict[str, Any]) -> "Options":
        for name in given:
            require_one_of("option", name, [field.name for field in fields(cls)])
        return cls(**given)

    def plays_games(self, dataset: Dataset) -> bool:
        """Whether an episode is a game: one made with `repetitions`, or one that people played."""
        is_replay = dataset.rounds.game is not None and self.rounds_per_episode is None
        return is_replay or self.repetitions is not None

    def load(self, dataset: DatasetLike) -> Dataset:
        if not isinstance(dataset, Dataset | str | PathLike):
            raise RefgameError(
                f"dataset must be a Dataset, its name or a folder, not {brief(dataset)}"
            )
        if self.encoder is None:
            return dataset if isinstance(dataset, Dataset) else load_dataset(dataset)
        if isinstance(dataset, Dataset) or dataset in GENERATED:
            raise RefgameError("this dataset has its features already; leave out `encoder`")
        return load_dataset(dataset, self.encoder)
