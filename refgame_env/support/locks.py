"""A lock between processes that does not outlive its holder, on any file system."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

from refgame_env.support.progress import note

LEASE_SECONDS = 60
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP)


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Hold the lock file `path`, waiting for any other process that does.

    Some clusters' file systems have no `flock`. There the holder keeps renewing a lease, which
    others take over once it stops.

    Without `wait`, a holder that is alive raises TimeoutError.
    """
    with ExitStack() as held:
        try:
            held.enter_context(_acquired(FileLock(path, fallback_to_soft=False), -1 if wait else 0))
        except OSError as error:
            if error.errno not in _NO_FLOCK:
                raise
            lease = SoftFileLease(f"{path}.lease", lease_duration=LEASE_SECONDS)
            held.enter_context(_acquired(lease, -1 if wait else 2 * LEASE_SECONDS))
        yield


@contextmanager
def _acquired(lock: BaseFileLock, timeout: float) -> Iterator[None]:
    try:
        lock.acquire(timeout=0)
    except Timeout:
        if not timeout:
            raise
        note(f"waiting for another run, which holds {lock.lock_file}")
        lock.acquire(timeout, poll_interval=0.25)
    try:
        yield
    finally:
        lock.release()
