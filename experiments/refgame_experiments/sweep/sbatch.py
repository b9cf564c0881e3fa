"""Which of a user's text may enter an sbatch script. None of it may become a command."""

import datetime
import re
from pathlib import Path
from typing import Any

from refgame_env.support.errors import RefgameError, require_one_of

# A list of what is allowed, since sbatch takes abbreviations and `--wrap` runs its value.
OPTIONS = (
    "account", "begin", "comment", "constraint", "cpus_per_gpu", "cpus_per_task", "exclude",
    "gpus", "gpus_per_node", "gres", "licenses", "mail_type", "mail_user", "mem", "mem_per_cpu",
    "mem_per_gpu", "nice", "nodelist", "partition", "qos", "reservation", "time", "tmp", "wckey",
)  # fmt: skip


def sbatch_value(name: str, value: Any) -> str:
    require_one_of("option", name, OPTIONS)
    if type(value) not in (str, int, datetime.time):  # TOML reads a bare 02:00:00 as a time
        raise RefgameError(f"give text or a whole number, not {value!r}")
    text = str(value)
    if not text.isprintable() or not re.fullmatch(r"""[^'"\\]+""", text):
        raise RefgameError(f"give one line without quotes or backslashes, not {text!r}")
    return text


def check_log_folder(folder: Path) -> None:
    """submitit and Slurm read a log's path as a pattern, and write it on a line of the script."""
    if not str(folder).isprintable() or re.search(r"[%\\]", str(folder)):
        raise RefgameError(f"a sweep's folder cannot have %, \\ or a line break in it: {folder}")
