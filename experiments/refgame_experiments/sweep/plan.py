"""From grid points to jobs, checking what the file alone cannot show: agents, data and devices."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from math import ceil

from refgame_agents.base import Listener, Speaker
from refgame_agents.loading.loader import AgentSpec, load
from refgame_env.data import load_dataset
from refgame_env.data.dataset import Dataset
from refgame_env.support.devices import resolve_device
from refgame_env.support.errors import require_one_of
from refgame_env.support.progress import note
from refgame_experiments.pairing import check_pairing
from refgame_experiments.sweep.file import Sweep
from refgame_experiments.sweep.grid import Point, blaming
from refgame_experiments.sweep.job import Job, agents_of, behaviour_of, settings_of

Plan = list[tuple[Point, list[Job]]]


def plan_jobs(sweep: Sweep) -> Plan:
    """Call this in the folder of the sweep's file."""
    datasets = cache(load_dataset)
    with blaming(sweep.file.name):
        for point in sweep.points:  # before any dataset loads
            _agents(point)
        plan = [(point, _jobs(sweep, point, datasets)) for point in sweep.points]
    agents = (agent for point in sweep.points for agent in agents_of(point.config))
    for name in dict.fromkeys(agent.name for agent in agents if not agent.key):
        note(f"{name} has no fingerprint, so its jobs run again every time")
    return plan


def _agents(point: Point) -> tuple[list[AgentSpec[Speaker]], AgentSpec[Listener]]:
    with blaming(_key(point, "speakers")):
        speakers = [load(Speaker, name) for name in point.config.speakers]
    with blaming(_key(point, "listener")):
        return speakers, load(Listener, point.config.listener)


def _jobs(sweep: Sweep, point: Point, datasets: Callable[..., Dataset]) -> list[Job]:
    config, is_local = point.config, sweep.slurm is None
    with blaming(_key(point, "device")):
        require_one_of("device", config.device, ("auto", "cpu", "cuda", "mps"))
        if is_local:  # a login node need not have the device that the jobs will get
            resolve_device(config.device)
    with blaming(_key(point, "dataset")):
        device = config.device if is_local else "auto"
        dataset = datasets(config.dataset, settings_of(config).encoder, device)
    with blaming(_key(point, "split")):
        dataset.split_name(config.split)
    check_pairing(*_agents(point), dataset.gallery)
    if config.drift:  # the judge's sample is shared among the seeds
        config = replace(config, clip_rounds=ceil(config.clip_rounds / config.seeds))
    behaviour, reusable = behaviour_of(config), all(agent.key for agent in agents_of(config))
    hashes = dict(dataset.fingerprints)
    seeds = (replace(config, seeds=1, first_seed=seed) for seed in config.seed_range)
    return [Job(seed, behaviour, hashes, reusable, sweep.out / "jobs") for seed in seeds]


def _key(point: Point, option: str) -> str:
    return f"grid.{option}" if option in point.values else option
