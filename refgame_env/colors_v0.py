"""The reference game on the colour patches of Colors in Context."""

from typing import Any

from refgame_env.envs.multi_agent import ReferenceAECEnv, ReferenceParallelEnv


def parallel_env(**options: Any) -> ReferenceParallelEnv:
    """`options` are `max_cycles` and the fields of `refgame_env.Options`."""
    return ReferenceParallelEnv("colors", **options)


def env(**options: Any) -> ReferenceAECEnv:
    """`options` are `max_cycles` and the fields of `refgame_env.Options`."""
    return ReferenceAECEnv("colors", **options)
