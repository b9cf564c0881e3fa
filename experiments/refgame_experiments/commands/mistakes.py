"""Telling a user's mistake, which gets one line, from a bug of ours, which gets a traceback."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from refgame_agents.loading.plugins import plugin_files
from refgame_env.support.errors import Problems, RefgameError
from refgame_env.support.progress import printable


def explain(error: BaseException) -> str | None:
    """One line for each mistake, or None if the error is not the user's to fix."""
    if isinstance(error, Problems):
        return str(Problems(*map(printable, error.lines)))
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{f.filename}, line {f.lineno}" for f in frames if f.filename in plugin_files]
    kind = type(error).__name__
    if isinstance(error, SystemExit):  # nothing of ours exits, whatever the status
        place = places[-1] if places else f"{frames[-1].filename}, line {frames[-1].lineno}"
        line = f"{place}: sys.exit({error.code!r}) was called before the work was done"
    elif isinstance(error, SyntaxError) and error.filename in plugin_files:
        line = f"{error.filename}, line {error.lineno}: {kind}: {error.msg}"
    elif places and isinstance(error, RefgameError):
        line = f"{places[-1]}: {error}"
    elif places:
        line = f"{places[-1]}: {kind}: {error} (--traceback shows more)"
    elif isinstance(error, RefgameError | OSError):
        line = str(error)
    else:
        return None
    return printable(line)


@contextmanager
def exits_as_errors() -> Iterator[None]:
    """A plug-in's `sys.exit()` would end the caller's program too, as if all had gone well."""
    try:
        yield
    except SystemExit as error:
        raise RefgameError(explain(error)) from error
