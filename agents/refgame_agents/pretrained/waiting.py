"""A progress bar for work that is long in a benchmark and brief in an environment's step."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from refgame_env.support.progress import progress


def progress_if(
    is_long: bool, description: str, total: int
) -> AbstractContextManager[Callable[[int], None]]:
    return progress(description, total) if is_long else nullcontext(lambda steps: None)
