"""Keeps two processes from doing the same job at once. The system frees a lock when its holder dies."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from urllib.parse import quote

from bridge.errors import BridgeError
from bridge.settings import Suite


class BusyError(BridgeError):
    """Another process holds the lock."""


def suite_lock(suite: Suite) -> AbstractContextManager[None]:
    """Held while a suite runs, by the daemon and by `run` alike."""
    return exclusive(
        suite.state / "locks" / f"suite-{quote(suite.name, safe='')}.lock",
        f'The suite "{suite.name}" is already running in another process, so nothing was fired. Wait for it to end.',
    )


@contextmanager
def exclusive(path: Path, busy: str) -> Iterator[None]:
    """Raises BusyError with the message `busy` at once, rather than wait."""
    from filelock import FileLock, Timeout

    lock = FileLock(path, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise BusyError(busy) from None
    except OSError as error:
        raise BridgeError(f"The lock {path} can't be made: {error.strerror}. Make that folder writable.") from None
    try:
        yield
    finally:
        lock.release()
