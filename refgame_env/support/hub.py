"""Loading from the Hugging Face Hub on a machine that may not reach it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def offline_unless_reachable(model: str) -> Iterator[None]:
    """Otherwise the client retries each file, for minutes in all, before it turns to its cache."""
    from huggingface_hub import constants

    was_offline = constants.HF_HUB_OFFLINE
    constants.HF_HUB_OFFLINE = was_offline or not (Path(model).exists() or _hub_answers(model))
    try:
        yield
    finally:
        constants.HF_HUB_OFFLINE = was_offline


def _hub_answers(model: str) -> bool:
    from huggingface_hub import constants, model_info
    from huggingface_hub.errors import HfHubHTTPError

    try:
        model_info(model, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    except Exception as error:  # those of a connection differ between the client's versions
        return isinstance(error, HfHubHTTPError)
    return True
