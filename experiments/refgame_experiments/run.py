"""A finished run, opened for reading."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import pandas as pd

from refgame_agents.presets import preset
from refgame_agents.settings import Settings, flatten
from refgame_env.data import dataset_folder, load_dataset
from refgame_env.data.dataset import Dataset
from refgame_env.data.gallery import Gallery
from refgame_env.support.errors import RefgameError
from refgame_experiments.config import ANOTHER_SEED, Benchmark, named
from refgame_experiments.runs.folder import RESULTS, TRANSFER
from refgame_experiments.runs.records import ROUNDS, Record, read_records, to_frame

if TYPE_CHECKING:
    from refgame_agents import Zoo

FORMAT = 1
ROUND_COLUMNS = ("domain", "mention", "repetition")
"""What results can be broken down by, besides the dataset's own columns."""


class Run:
    """A finished run. Opening it runs none of the plug-ins that it names.

    Args:
        folder: What `refgame benchmark` or `refgame pragmatics` wrote, or a point of a sweep.
        device: Where `dataset` and `zoo` compute whatever the cache lacks.
    """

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
        config = Benchmark(**self.results["benchmark"])
        # A setting that is newer than the run had no part in it. Such runs spoke with the LSTM.
        newer = msgspec.to_builtins(preset(config.preset, config.dataset))
        stored = newer | {"language_model": "lstm"} | self.results["settings"]
        settings = flatten(msgspec.convert(stored, Settings))
        return replace(config, overrides=settings, device=self.device)

    @property
    def seeds(self) -> list[int]:
        return sorted({match["seed"] for match in self.results["timings"]["matches"]})

    @property
    def speakers(self) -> dict[str, str]:
        """Each speaker's name, by the label that its rounds have. Most are their own label."""
        return named(self.config.speakers, self.results["summary"])

    @property
    def stages(self) -> list[dict[str, Any]]:
        """Each network behind the run: its `seed`, `name`, `device`, `precision` and `curve`."""
        return self.results.get("stages", [])

    def records(self) -> Iterator[Record]:
        return read_records(self.folder / ROUNDS)

    @cached_property
    def rounds(self) -> pd.DataFrame:
        """A row for each line of `rounds.jsonl`, as `records.to_frame` describes."""
        return to_frame(self.records())

    @cached_property
    def transfer(self) -> dict[str, pd.DataFrame]:
        """For each transfer listener, `rounds` with `correct` and `failed` as it had them.

        The default one is called "another seed".
        """
        if "benchmark" not in self.results:
            return {}
        names = list(next(iter(self.results["summary"].values())).get("transfer", ()))
        if not names:
            return {}
        lines, targets = self.verdicts(TRANSFER), [record.target for record in self.records()]
        frames = {}
        for name in names:
            own = [line for line in lines if name in (ANOTHER_SEED, line.get("listener"))]
            if [line.get("line") for line in own] != list(range(len(targets))):
                raise RefgameError(f"{self.folder / TRANSFER} does not have each round once")
            frames[name] = heard_by(self.rounds, targets, own)
        return frames

    def verdicts(self, file: str) -> list[dict[str, Any]]:
        """The lines of `transfer.jsonl` or `drift.jsonl`."""
        path = self.folder / file
        try:
            return msgspec.json.Decoder(dict).decode_lines(path.read_bytes())
        except msgspec.DecodeError as error:
            raise RefgameError(f"{path} is damaged: {error}") from None

    def column(self, name: str) -> pd.Series:
        """For each row of `rounds`, its domain, mention, repetition or a column of the dataset."""
        is_own = name in ROUND_COLUMNS and name in self.rounds  # which needs no dataset
        return self.rounds[name] if is_own else column_values(self.rounds, name, self.dataset)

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


def column_values(rounds: pd.DataFrame, name: str, dataset: Dataset) -> pd.Series:
    """What `Run.column` gives, for any frame of this dataset's rounds."""
    if name in ROUND_COLUMNS and name in rounds:
        return rounds[name]
    values, row_of = dataset.column(name), {n: row for row, n in enumerate(dataset.round_names)}
    rows = np.array([row_of.get(round_id, -1) for round_id in rounds["round_id"]])
    shown = dataset.gallery.ids[dataset.rounds.images[rows]]
    if (rows < 0).any() or not (shown == rounds[["picture"]].to_numpy()).any(axis=1).all():
        raise RefgameError(f"{dataset.name} has changed, and no longer has the run's rounds")
    return pd.Series(values[rows], rounds.index, name=name)


def heard_by(
    rounds: pd.DataFrame, targets: Sequence[int], lines: Sequence[Mapping[str, Any]]
) -> pd.DataFrame:
    """`rounds` as they went for the listener whose lines of `transfer.jsonl` these are."""
    return rounds.assign(
        correct=[line["choice"] == target for line, target in zip(lines, targets, strict=True)],
        failed=["error" in line for line in lines],
    )
