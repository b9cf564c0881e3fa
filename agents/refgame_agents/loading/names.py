"""How agents are written on a command line, as in `baseline,rsa[alpha=3,top_p=0]`."""

import ast
import re
from typing import Any

from refgame_env.support.errors import RefgameError

_NAME = re.compile(r"(?P<source>.+?)(\[(?P<options>[^/\\\]]*=.*|[\w\s,]*)\])?")
_QUOTED_VALUE_OR_CHARACTER = re.compile(r"""=\s*'[^']*'|=\s*"[^"]*"|.""", re.DOTALL)
_WORDS = {"true": True, "false": False, "none": None}


def split_commas(text: str) -> list[str]:
    """Split at the commas outside brackets and quotes, dropping empty parts."""
    parts, depth = [""], 0
    for piece in _QUOTED_VALUE_OR_CHARACTER.findall(text):
        depth += (piece in ("[", "(")) - (piece in ("]", ")"))
        if piece == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += piece
    return [part.strip() for part in parts if part.strip()]


def parse_name(name: str) -> tuple[str, dict[str, Any]]:
    """What comes before the brackets, and the options in them."""
    match = _NAME.fullmatch(name.strip())
    if not match:
        raise RefgameError(f"{name!r} is not an agent's name")
    options = {}
    for part in split_commas(match["options"] or ""):
        option, equals, value = map(str.strip, part.partition("="))
        if not equals:
            raise RefgameError(f"{name}: write each option as name=value, not {part!r}")
        if option in options:
            raise RefgameError(f"{name}: {option} is given twice")
        try:
            options[option] = ast.literal_eval(value)
        except (ValueError, SyntaxError, TypeError):
            options[option] = _WORDS.get(value.lower(), value)
    return match["source"], options
