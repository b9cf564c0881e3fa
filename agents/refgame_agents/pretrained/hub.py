"""Loading a model from the Hugging Face Hub, or from a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from refgame_env.support.errors import RefgameError
from refgame_env.support.hub import offline_unless_reachable, revision


class ModelName(str):
    """A name on the Hub, or a folder. As an agent's option, its `repr` goes into cache keys."""

    def __repr__(self) -> str:
        """It covers a folder's files or the Hub's revision, since a model may replace another."""
        files = {path.name: path.stat() for path in Path(self).glob("*") if path.is_file()}
        stamps = sorted((name, stat.st_size, stat.st_mtime_ns) for name, stat in files.items())
        return repr((str(self), stamps or revision(str(self))))


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Wrap `from_pretrained` calls: quietly, without waiting, and with one line if they fail."""
    from transformers import logging

    verbosity, shows_progress = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()  # SigLIP's own configuration draws warnings
    logging.disable_progress_bar()
    try:
        with offline_unless_reachable(name):
            yield
    except (ImportError, OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise RefgameError(f"cannot load {name} ({cause})") from error
    finally:
        logging.set_verbosity(verbosity)
        if shows_progress:
            logging.enable_progress_bar()
