"""What a benchmark is asked to do."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from refgame_agents.loading.catalog import DEFAULT_CLIP, LISTENERS, SPEAKERS
from refgame_experiments import options
from refgame_experiments.options import AGENT_NAME, Option, check_options

ANOTHER_SEED = "another seed"
"""What summaries call the default transfer listener, whose name differs from seed to seed."""
_PAPERS_SPEAKERS = ("baseline", "self-aware", "audience-aware")
_DRIFT = "language drift"
_LABELLED = re.compile(r"(?P<label>\s*[^\s=[(](?:[^=[(]|\([^()]*\))*)=(?P<name>.+)")


@dataclass(frozen=True)
class Benchmark:
    """The options of `refgame benchmark`, each described beside it. The defaults are Table 3."""

    dataset: options.Dataset = "photobook"
    speakers: Annotated[
        Sequence[str],
        Option(
            f"each is {AGENT_NAME}; LABEL=NAME names its row. Built-ins: {', '.join(SPEAKERS)}. "
            "The default is human for people's recorded games, and otherwise the paper's"
        ),
    ] = _PAPERS_SPEAKERS
    listener: Annotated[
        str | None, Option(f"{', '.join(LISTENERS)} or your own (the dataset's default)", "NAME")
    ] = None
    preset: options.Preset = "default"
    seeds: options.Seeds = 1
    split: Annotated[
        str | None, Option("train, val, test_seen or test_unseen (the first test split)", "NAME")
    ] = None
    limit: Annotated[
        int | None, Option("play this many, evenly over the domains", "ROUNDS", least=1)
    ] = None
    previous: Annotated[str, Option("human, or none to withhold the previous mention")] = "human"
    device: options.Device = "auto"
    drift: Annotated[
        bool, Option("also judge whether the utterances are still English", group=_DRIFT)
    ] = False
    clip_model: Annotated[str, Option("the CLIP judge", "NAME", group=_DRIFT)] = DEFAULT_CLIP
    clip_rounds: Annotated[
        int,
        Option(
            "how many it hears from each speaker, over all seeds; 0 for none",
            "ROUNDS",
            least=0,
            group=_DRIFT,
        ),
    ] = 2000
    overrides: options.Overrides = field(default_factory=dict)
    first_seed: options.FirstSeed = 0
    transfer: Annotated[
        Sequence[str] | None,
        Option(
            "listeners that hear the same utterances, and that no speaker can ask; or none "
            "(a trained built-in listener from another seed)"
        ),
    ] = None
    choices: Annotated[
        int | None,
        Option("how many of the listener's choices each speaker may learn from", "COUNT", least=1),
    ] = None
    repetitions: Annotated[
        int | None,
        Option("play games, with each candidate the target this often", "COUNT", least=1),
    ] = None
    by: Annotated[
        str | None, Option("also break the results down by a column of the dataset", "COLUMN")
    ] = None
    swap_after: Annotated[
        int | None,
        Option("in games, meet as new partners after this many repetitions", "COUNT", least=1),
    ] = None

    def __post_init__(self) -> None:
        # By identity, so that the same three can still be asked for.
        if self.speakers is _PAPERS_SPEAKERS and _has_recorded_games(self.dataset):
            object.__setattr__(self, "speakers", ("human",))

    @property
    def seed_range(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that differ from the preset's."""
        return {**self.overrides, "choices": self.choices} if self.choices else dict(self.overrides)


def check_config(config: Benchmark) -> None:
    from refgame_env.support.errors import RefgameError, require_one_of  # too slow for --help

    check_options(config)
    require_one_of("source of previous mentions", config.previous, ("human", "none"))
    if not config.speakers or isinstance(config.speakers, str):
        raise RefgameError("name at least one speaker, in a list")
    if isinstance(config.transfer, str):
        raise RefgameError("name the transfer listeners in a list")
    labels, transfer = [_split_label(typed)[0] for typed in config.speakers], config.transfer or ()
    for role, names in ("speaker", labels), ("transfer listener", transfer):
        for name, count in Counter(names).items():
            if count > 1:
                raise RefgameError(f"the {role} {name} is named twice")
    if "none" in transfer and len(transfer) > 1:
        raise RefgameError("--transfer takes listeners or none, not both")


def named(speakers: Sequence[str], labels: Collection[str] | None = None) -> dict[str, str]:
    """Each speaker's name by its label, from `LABEL=NAME` or `NAME`.

    For a finished run, give the `labels` that it used, as its files may have moved since.
    """
    if labels is None:
        return dict(map(_split_label, speakers))
    return {
        label: typed.removeprefix(label).strip().removeprefix("=").strip() or typed
        for label, typed in zip(labels, map(str.strip, speakers), strict=True)
    }


def _has_recorded_games(dataset: str) -> bool:
    from refgame_env.data import DATASETS, is_refbank  # too slow for --help

    if dataset in DATASETS:
        return dataset in ("icca", "tangrams")
    folder = os.path.expanduser(dataset)  # noqa: PTH111
    return os.path.isdir(folder) and is_refbank(Path(folder))  # noqa: PTH112


def _split_label(typed: str) -> tuple[str, str]:
    match = _LABELLED.fullmatch(typed)
    # A path may have "=" in it, as a sweep's folders do.
    path = os.path.expanduser(re.sub(r"(:\w+)?(\[.*)?$", "", typed))  # noqa: PTH111
    if not match or os.path.exists(path):  # noqa: PTH110 (Path's raise on long or odd text)
        return typed, typed
    return match["label"].strip(), match["name"].strip()
