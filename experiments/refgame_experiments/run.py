"""A finished run, opened for reading."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import pandas as pd

from refgame_agents.settings import Settings, flatten
from refgame_env.data import dataset_folder, load_dataset
from refgame_env.data.dataset import Dataset
from refgame_env.data.gallery import Gallery
from refgame_env.support.errors import RefgameError
from refgame_experiments.config import Benchmark
from refgame_experiments.runs.folder import RESULTS
from refgame_experiments.runs.records import ROUNDS, Record, read_records, to_frame

if TYPE_CHECKING:
    from refgame_agents import Zoo

FORMAT = 1


class Run:
    """Opening a run runs none of the plug-ins that it names."""

    def __init__(self, folder: Path | str, device: str = "auto") -> None:
        self.folder, self.device = Path(folder).expanduser(), device
        path = self.folder / RESULTS
        if not path.is_file():
            raise RefgameError(f"{folder} is not a run's folder: it has no {RESULTS}")
        try:
            self.results: dict[str, Any] = json.loads(path.read_bytes())
            version = self.results["format"]
        except (ValueError, KeyError, TypeError):
            raise RefgameError(f"{path} is damaged, or was not written by refgame") from None
        if version != FORMAT:
            raise RefgameError(f"{path} has format {version!r}; upgrade refgame to read it")
        if "sweep" in self.results:
            raise RefgameError(f"{folder} is a sweep; name a run inside {self.folder / 'points'}")

    @cached_property
    def config(self) -> Benchmark:
        """What plays the run again, on this run's `device`, whatever the presets are today."""
        if "benchmark" not in self.results:
            raise RefgameError(f"{self.folder} was not written by `refgame benchmark`")
        settings = flatten(msgspec.convert(self.results["settings"], Settings))
        config = Benchmark(**self.results["benchmark"])
        return replace(config, overrides=settings, device=self.device)

    @property
    def seeds(self) -> list[int]:
        return sorted({match["seed"] for match in self.results["timings"]["matches"]})

    def records(self) -> Iterator[Record]:
        return read_records(self.folder / ROUNDS)

    @cached_property
    def rounds(self) -> pd.DataFrame:
        """A row for each line of `rounds.jsonl`, as `records.to_frame` describes."""
        return to_frame(self.records())

    @cached_property
    def dataset(self) -> Dataset:
        return load_dataset(self.config.dataset, self.config.overrides["encoder"], self.device)

    @cached_property
    def gallery(self) -> Gallery:
        """The pictures as the players saw them. Only a user's folder can have changed."""
        if not (folder := dataset_folder(self.config.dataset)):
            return self.dataset.gallery
        from refgame_env.data.folder.loading import load_gallery  # slow to import

        gallery = load_gallery(folder, self.config.overrides["encoder"], self.device)
        if self.results["data_hashes"].get("pictures") not in (None, gallery.contents):
            raise RefgameError(f"the pictures of {folder} have changed since the run")
        return gallery

    def zoo(self, seed: int) -> "Zoo":
        from refgame_agents import Zoo

        return Zoo(self.dataset, seed, self.config.preset, self.device, self.config.overrides)
