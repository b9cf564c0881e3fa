"""What a benchmark is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

from refgame_agents.loading.catalog import DEFAULT_CLIP, LISTENERS, SPEAKERS
from refgame_experiments import options
from refgame_experiments.options import AGENT_NAME, Option, check_options

_DRIFT = "language drift"


@dataclass(frozen=True)
class Benchmark:
    """The options of `refgame benchmark`, each described beside it. The defaults are Table 3."""

    dataset: options.Dataset = "photobook"
    speakers: Annotated[
        Sequence[str], Option(f"each is {AGENT_NAME}. Built-ins: {', '.join(SPEAKERS)}")
    ] = ("baseline", "self-aware", "audience-aware")
    listener: Annotated[str, Option(f"{', '.join(LISTENERS)} or your own", "NAME")] = "domain"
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

    @property
    def seed_range(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)


def check_config(config: Benchmark) -> None:
    from refgame_env.support.errors import RefgameError, require_one_of  # too slow for --help

    check_options(config)
    require_one_of("source of previous mentions", config.previous, ("human", "none"))
    if not config.speakers or isinstance(config.speakers, str):
        raise RefgameError("name at least one speaker, in a list")
    for speaker in config.speakers:
        if config.speakers.count(speaker) > 1:
            raise RefgameError(f"the speaker {speaker} is named twice")
