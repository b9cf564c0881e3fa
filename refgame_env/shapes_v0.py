"""The reference game in the generated shapes world, which needs no download."""

from typing import Any

from refgame_env.envs.multi_agent import ReferenceAECEnv, ReferenceParallelEnv


def parallel_env(**options: Any) -> ReferenceParallelEnv:
    """`options` are `max_cycles` and the fields of `refgame_env.Options`."""
    return ReferenceParallelEnv("shapes", **options)


def env(**options: Any) -> ReferenceAECEnv:
    """`options` are `max_cycles` and the fields of `refgame_env.Options`."""
    return ReferenceAECEnv("shapes", **options)
