"""Labels containers and other resources with their owner process, so that cleanup removes only those of dead runs."""

import atexit
import socket
import threading
import uuid
from pathlib import Path

from filelock import Timeout

from windthrow.common import cache

_TOKEN = uuid.uuid4().hex[:16]
_mutex = threading.Lock()
_held_locks: dict[Path, object] = {}


def _get_host_id() -> str:
    """Return an ID of this host and cache. Only a process that shares both can test an owner's lock."""
    return cache.make_key(socket.gethostname(), cache.get_root())[:12]


def get_label() -> str:
    """Return this process's label (`[a-z0-9]` and one dash), and hold a lock that marks it alive until exit."""
    with _mutex:
        if cache.get_root() not in _held_locks:
            lock = cache.lock_entry("owners", _TOKEN)
            _held_locks[cache.get_root()] = lock.acquire()
            atexit.register(Path(lock.lock_file).unlink, missing_ok=True)
    return f"{_get_host_id()}-{_TOKEN}"


def generate_run_name() -> str:
    return f"windthrow-{uuid.uuid4().hex[:12]}"


def is_dead(owner: str) -> bool:
    host_id, _, token = owner.partition("-")
    if host_id != _get_host_id() or not token.isalnum():
        return False
    try:
        with cache.lock_entry("owners", token).acquire(blocking=False):
            return True
    except Timeout:
        return False


def is_any_alive() -> bool:
    return not all(is_dead(f"{_get_host_id()}-{path.stem}") for path in (cache.get_root() / "owners").glob("*.lock"))
