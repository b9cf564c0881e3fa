"""Running a program to see what it costs. Needs Linux or macOS."""

import os
import subprocess
import sys
from collections.abc import Mapping
from tempfile import TemporaryFile
from time import perf_counter
from typing import NamedTuple

_BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    """The peak of resident memory."""
    out: str
    err: str
    processor_seconds: float


def run_python(*arguments: object, variables: Mapping[str, str] | None = None) -> Cost:
    with TemporaryFile("w+") as out, TemporaryFile("w+") as err:
        command, started = [sys.executable, *map(str, arguments)], perf_counter()
        child = subprocess.Popen(
            command, stdout=out, stderr=err, env=os.environ | (variables or {})
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = perf_counter() - started, os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if child.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{err.read()}")
        gigabytes = usage.ru_maxrss * _BYTES_PER_UNIT / 1e9
        return Cost(seconds, gigabytes, out.read(), err.read(), usage.ru_utime + usage.ru_stime)
