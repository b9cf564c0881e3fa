"""Optional features say how to install what they need."""

from importlib.util import find_spec

from refgame_env.support.errors import RefgameError


def require_extra(feature: str, extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise RefgameError(
            f"{feature} needs an extra: in refgame's folder, pip install '.[{extra}]'"
        )
