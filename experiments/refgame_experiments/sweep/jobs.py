"""A job is one seed of one grid point. Its name is a digest of all that its results depend on."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache
from math import ceil
from pathlib import Path

import msgspec

from refgame_agents.base import Listener, Speaker
from refgame_agents.loading.loader import AgentSpec, code_version, load
from refgame_agents.presets import preset
from refgame_agents.settings import Settings, override
from refgame_env.data import load_dataset
from refgame_env.data.dataset import Dataset
from refgame_env.support.devices import require_device_name, resolve_device
from refgame_env.support.errors import RefgameError
from refgame_env.support.fingerprints import code_digest, digest
from refgame_env.support.progress import note
from refgame_experiments.benchmark import check_against, load_players, run_benchmark
from refgame_experiments.config import Benchmark, named
from refgame_experiments.run import Run
from refgame_experiments.sweep.file import Sweep
from refgame_experiments.sweep.grid import Point, blaming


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
        if behaviour_of(self.config) != self.behaviour:
            raise RefgameError("a plug-in, prompt or refgame changed while the job was waiting")
        if run_benchmark(self.config, self.folder)["data_hashes"] != self.data_hashes:
            raise RefgameError("the dataset changed while the job was waiting")


def jobs_of(sweep: Sweep) -> list[list[Job]]:
    """Each point's jobs. This checks what the file alone cannot show: agents, data and devices.

    Call it in the folder of the sweep's file.
    """
    datasets = cache(load_dataset)
    with blaming(sweep.file.name):
        for point in sweep.points:  # before any dataset loads
            _check_names(point)
        jobs = [_jobs(sweep, point, datasets) for point in sweep.points]
    agents = (agent for first, *_ in jobs for agent in load_players(first.config).all)
    for name in dict.fromkeys(agent.name for agent in agents if not agent.key):
        note(f"{name} has no fingerprint, so its jobs run again every time")
    return jobs


def behaviour_of(config: Benchmark) -> str:
    """A digest of the code and the settings that would play a benchmark."""
    agents = [*load_players(config).all, load(Listener, "general")]  # every speaker's kit has that
    keys = [agent.key or _version(agent) for agent in agents]
    return digest(_benchmark_code(), keys, msgspec.to_builtins(_settings(config)))


def _check_names(point: Point) -> None:
    config = point.config
    for option, role, names in (
        ("speakers", Speaker, named(config.speakers).values()),
        ("listener", Listener, [config.listener] if config.listener else []),
        ("transfer", Listener, [name for name in config.transfer or () if name != "none"]),
    ):
        with blaming(_key(point, option)):
            for name in names:
                load(role, name)  # type: ignore[type-var]


def _jobs(sweep: Sweep, point: Point, datasets: Callable[..., Dataset]) -> list[Job]:
    config, is_local = point.config, sweep.slurm is None
    with blaming(_key(point, "device")):
        require_device_name(config.device)
        if is_local:  # a login node need not have the device that the jobs will get
            resolve_device(config.device)
    with blaming(_key(point, "dataset")):
        device = config.device if is_local else "auto"
        dataset = datasets(config.dataset, _settings(config).encoder, device)
    with blaming(_key(point, "split")):
        dataset.split_name(config.split)
    config = check_against(dataset, config)
    if config.drift:  # the judge's sample is shared among the seeds
        config = replace(config, clip_rounds=ceil(config.clip_rounds / config.seeds))
    behaviour, reusable = behaviour_of(config), all(agent.key for agent in load_players(config).all)
    hashes = dict(dataset.fingerprints)
    seeds = (replace(config, seeds=1, first_seed=seed) for seed in config.seed_range)
    return [Job(seed, behaviour, hashes, reusable, sweep.out / "jobs") for seed in seeds]


def _key(point: Point, option: str) -> str:
    return f"grid.{option}" if option in point.values else option


def _settings(config: Benchmark) -> Settings:
    return override(preset(config.preset, config.dataset), config.settings)


@cache
def _benchmark_code() -> str:
    return code_digest("refgame_experiments.benchmark", "refgame_agents.zoo")


def _version(agent: AgentSpec[Speaker] | AgentSpec[Listener]) -> str:
    """Keeps one table from mixing two versions of an agent that is edited during the sweep."""
    options = {
        name: _version(value) if isinstance(value, AgentSpec) else repr(value)
        for name, value in agent.options.items()
    }
    return digest(code_version(agent.cls), options)
