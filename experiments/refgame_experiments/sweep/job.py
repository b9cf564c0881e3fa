"""A job: one seed of one grid point. Its name is a digest of all that its results depend on."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import msgspec

from refgame_agents.base import Listener, Speaker
from refgame_agents.loading.loader import AgentSpec, code_version, load
from refgame_agents.presets import preset
from refgame_agents.settings import Settings, override
from refgame_agents.speakers.rerank import Source
from refgame_env.support.errors import RefgameError
from refgame_env.support.fingerprints import code_digest, digest
from refgame_experiments.config import Benchmark
from refgame_experiments.run import Run


@dataclass(frozen=True)
class Job:
    config: Benchmark
    behaviour: str
    data_hashes: Mapping[str, str]
    reusable: bool
    """False if an agent has no fingerprint, so that nothing shows whether it has changed."""
    parent: Path

    @property
    def name(self) -> str:
        return digest(asdict(self.config), self.behaviour, self.data_hashes)[:16]

    @property
    def folder(self) -> Path:
        return self.parent / self.name

    def is_done(self) -> bool:
        try:
            return self.reusable and Run(self.folder).results["data_hashes"] == self.data_hashes
        except RefgameError:  # missing or damaged
            return False

    def play(self) -> None:
        """Runs in the job's own process, perhaps days after it was planned."""
        from refgame_experiments.benchmark import run_benchmark

        if behaviour_of(self.config) != self.behaviour:
            raise RefgameError("a plug-in, prompt or refgame changed while the job was waiting")
        if run_benchmark(self.config, self.folder)["data_hashes"] != self.data_hashes:
            raise RefgameError("the dataset changed while the job was waiting")


def settings_of(config: Benchmark) -> Settings:
    return override(preset(config.preset, config.dataset), config.overrides)


def agents_of(config: Benchmark) -> list[AgentSpec[Speaker] | AgentSpec[Listener]]:
    return [*(load(Speaker, name) for name in config.speakers), load(Listener, config.listener)]


def behaviour_of(config: Benchmark) -> str:
    """A digest of the code and the settings that would play a benchmark."""
    agents = [*agents_of(config), load(Listener, "general")]  # every speaker's kit has that one
    keys = [agent.key or _version(agent) for agent in agents]
    return digest(_benchmark_code(), keys, msgspec.to_builtins(settings_of(config)))


@cache
def _benchmark_code() -> str:
    return code_digest("refgame_experiments.benchmark", "refgame_agents.zoo")


def _version(agent: AgentSpec[Speaker] | AgentSpec[Listener]) -> str:
    """Keeps one table from mixing two versions of an agent that is edited during the sweep."""
    options = {
        name: _version(value.recipe) if isinstance(value, Source) else repr(value)
        for name, value in agent.options.items()
    }
    return digest(code_version(agent.cls), options)
