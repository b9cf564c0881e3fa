"""Loading from the Hugging Face Hub on a machine that may not reach it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path


@contextmanager
def offline_unless_reachable(model: str) -> Iterator[None]:
    """Otherwise the client retries each file, for minutes in all, before it turns to its cache."""
    from huggingface_hub import constants

    was_offline = constants.HF_HUB_OFFLINE
    constants.HF_HUB_OFFLINE = was_offline or not (Path(model).exists() or _hub_answers())
    try:
        yield
    finally:
        constants.HF_HUB_OFFLINE = was_offline


@cache  # a run keeps to one revision, even if another is published meanwhile
def revision(model: str) -> str | None:
    """The commit of a model on the Hub: its newest, or without the Hub the one last downloaded.

    None for a folder, and for a name that cannot be found, which loading it will explain.
    """
    from huggingface_hub import hf_hub_download

    if Path(model).exists():
        return None
    try:
        with offline_unless_reachable(model):
            return Path(hf_hub_download(model, "config.json")).parent.name
    except (OSError, ValueError):
        return None


def _hub_answers() -> bool:
    from huggingface_hub import constants, get_session

    try:
        get_session().head(constants.ENDPOINT, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    except Exception:  # those of a connection differ between the client's versions
        return False
    return True
