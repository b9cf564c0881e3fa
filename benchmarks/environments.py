"""Time every form of the environment, beside mpe2's simple_speaker_listener.

    python benchmarks/environments.py [--dataset shapes] [--seconds 2]

Actions are random, drawn beforehand, and as long as an utterance may be. Resets count.
Times are the process's CPU time, after a warm-up; a rate is the median of five stretches.
"""

import argparse
import platform
import time
from collections.abc import Callable, Iterator
from itertools import cycle
from typing import Any

import numpy as np
from mpe2 import simple_speaker_listener_v4
from rich.console import Console
from rich.table import Table

import refgame_env as rg
from refgame_env.sb3 import SpeakerVecEnv

DISTINCT_ACTIONS = 2**15
STRETCHES = 5

Step = Callable[[], object]


class FirstCandidate:
    """A listener that costs nothing."""

    def listen(self, view: rg.ListenerView) -> np.ndarray:
        return np.zeros(view.images.shape)


def random_actions(space: Any, batch: int | None = None) -> Iterator[Any]:
    sizes = space.nvec if space.shape else space.n
    shape = (DISTINCT_ACTIONS // batch, batch) if batch else (DISTINCT_ACTIONS,)
    return cycle(list(np.random.default_rng(0).integers(sizes, size=shape + space.shape)))


def parallel(env: Any) -> Step:
    streams = {agent: random_actions(env.action_space(agent)) for agent in env.possible_agents}
    env.reset(seed=0)

    def step() -> None:
        if not env.agents:
            env.reset()
        env.step({agent: next(stream) for agent, stream in streams.items()})

    return step


def turn_taking(env: Any) -> Step:
    """One whole round, with the two steps that retire its players."""
    streams = {agent: random_actions(env.action_space(agent)) for agent in env.possible_agents}
    env.reset(seed=0)

    def step() -> None:
        for agent in env.agent_iter():
            _, _, terminated, _, _ = env.last()
            env.step(None if terminated else next(streams[agent]))
        env.reset()

    return step


def single(env: Any) -> Step:
    actions = random_actions(env.action_space)
    env.reset(seed=0)
    return lambda: (env.step(next(actions)), env.reset())


def vector(env: Any) -> Step:
    actions = random_actions(getattr(env, "single_action_space", env.action_space), env.num_envs)
    env.reset()
    return lambda: env.step(next(actions))


def calls_per_second(step: Step, seconds: float) -> float:
    calls, start = 0, time.process_time()
    while (elapsed := time.process_time() - start) < seconds:
        for _ in range(1 + calls // 8):  # reading the clock is slow, so read it seldom
            step()
            calls += 1
    return calls / elapsed


def median_rates(steps: list[Step], seconds: float) -> list[float]:
    """The steps take turns, so that a change in the machine's speed falls on them all alike."""
    for step in steps:
        calls_per_second(step, seconds)
    rates = [[calls_per_second(s, seconds / STRETCHES) for s in steps] for _ in range(STRETCHES)]
    return np.median(rates, axis=0).tolist()


def cases(dataset: rg.Dataset) -> Iterator[tuple[str, str, Step, float]]:
    """Each form's name, its observations, its step, and the rounds that a step plays."""
    listener = FirstCandidate()
    for seen in ("features", "indices"):
        yield "parallel", seen, parallel(rg.ReferenceParallelEnv(dataset, observation=seen)), 0.5
    yield "AEC", "features", turn_taking(rg.ReferenceAECEnv(dataset)), 1
    yield "Speaker-v0", "features", single(rg.SpeakerEnv(dataset, listener=listener)), 1
    yield "Listener-v0", "features", single(rg.ListenerEnv(dataset)), 1
    for size in (16, 4096):
        given: dict[str, Any] = {"num_envs": size, "observation": "indices"}
        envs = {
            "vector speaker": rg.SpeakerVectorEnv(dataset, listener=listener, **given),
            "vector listener": rg.ListenerVectorEnv(dataset, **given),
            "SB3 speaker": SpeakerVecEnv(dataset, listener=listener, **given),
        }
        for name, env in envs.items():
            yield f"{name} x {size:,}", "indices", vector(env), size
    for repetitions in (6, 60):  # a round should cost the same however long its game
        given = {"num_envs": 16, "observation": "indices", "repetitions": repetitions}
        env = rg.SpeakerVectorEnv(dataset, listener=listener, **given)
        yield f"vector speaker x 16, {repetitions} repetitions", "indices", vector(env), 16


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--dataset", default="photobook")
    parser.add_argument(
        "--seconds", type=float, default=2, help="CPU time for each row, and for its warm-up"
    )
    arguments = parser.parse_args()

    title = f"{arguments.dataset}, Python {platform.python_version()}, NumPy {np.__version__}"
    table = Table("Environment", "Observations", title=title)
    for heading in ("Steps/s", "Rounds/s", "Steps vs mpe2"):
        table.add_column(heading, justify="right")
    rows = list(cases(rg.load_dataset(arguments.dataset)))
    steps = [parallel(simple_speaker_listener_v4.parallel_env()), *(row[2] for row in rows)]
    mpe, *rates = median_rates(steps, arguments.seconds)
    table.add_row("mpe2 speaker-listener", "", f"{mpe:,.0f}")
    for (name, seen, _, rounds), rate in zip(rows, rates, strict=True):
        per_second = "" if name == "AEC" else f"{rate:,.0f}"
        ratio = f"{rate / mpe:.1f}x" if name == "parallel" else ""
        table.add_row(name, seen, per_second, f"{rate * rounds:,.0f}", ratio)
    Console().print(table)


if __name__ == "__main__":
    main()
