"""Loading a model from the Hugging Face Hub, or from a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from refgame_env.errors import RefgameError


class ModelName(str):
    """A name on the Hub, or a folder. As an agent's option, its `repr` goes into cache keys."""

    def __repr__(self) -> str:
        """A folder's also covers its files, since a model may be saved over another."""
        files = {path.name: path.stat() for path in Path(self).glob("*") if path.is_file()}
        stamps = sorted((name, stat.st_size, stat.st_mtime_ns) for name, stat in files.items())
        return repr((str(self), stamps) if stamps else str(self))


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Wrap `from_pretrained` calls: quietly, without waiting, and with one line if they fail."""
    from huggingface_hub import constants
    from transformers import logging

    logging.set_verbosity_error()  # SigLIP's own configuration draws warnings
    logging.disable_progress_bar()
    was_offline = constants.HF_HUB_OFFLINE
    # Otherwise the client retries each optional file, for minutes, before it turns to its cache.
    constants.HF_HUB_OFFLINE = was_offline or not (Path(name).exists() or _hub_answers(name))
    try:
        yield
    except (ImportError, OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise RefgameError(f"cannot load {name} ({cause})") from error
    finally:
        constants.HF_HUB_OFFLINE = was_offline


def _hub_answers(name: str) -> bool:
    from huggingface_hub import constants, model_info
    from huggingface_hub.errors import HfHubHTTPError

    try:
        model_info(name, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    except Exception as error:  # those of a connection differ between the client's versions
        return isinstance(error, HfHubHTTPError)
    return True
