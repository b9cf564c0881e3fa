"""The reference game on PhotoBook's photos and dialogues, downloaded on first use."""

from typing import Any

from refgame_env.envs.multi_agent import ReferenceAECEnv, ReferenceParallelEnv


def parallel_env(**options: Any) -> ReferenceParallelEnv:
    """`options` are `max_cycles` and the fields of `refgame_env.Options`."""
    return ReferenceParallelEnv("photobook", **options)


def env(**options: Any) -> ReferenceAECEnv:
    """`options` are `max_cycles` and the fields of `refgame_env.Options`."""
    return ReferenceAECEnv("photobook", **options)
