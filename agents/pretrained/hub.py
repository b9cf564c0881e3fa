"""Loading a model from the Hugging Face Hub, or from a folder."""

from collections.abc import Iterator
from contextlib import contextmanager

from refgame_env.errors import RefgameError


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Wrap `from_pretrained` calls: quietly, and with one line if they fail."""
    from transformers import logging

    logging.set_verbosity_error()  # SigLIP's own configuration draws warnings
    logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise RefgameError(f"cannot load {name} ({cause})") from error
