"""The reference game in ShapeWorld: three candidates, each one coloured shape."""

from typing import Any

from refgame_env.envs.multi_agent import ReferenceAECEnv, ReferenceParallelEnv


def parallel_env(**options: Any) -> ReferenceParallelEnv:
    """`options` are `max_cycles` and the fields of `refgame_env.Options`."""
    return ReferenceParallelEnv("shapeworld", **options)


def env(**options: Any) -> ReferenceAECEnv:
    """`options` are `max_cycles` and the fields of `refgame_env.Options`."""
    return ReferenceAECEnv("shapeworld", **options)
