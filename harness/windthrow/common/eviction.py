"""Keeps the cache within its size limit, evicting the least recently used entries that no live process has leased.

Each entry has a `.used` file beside it, whose mtime is the entry's last use and whose content is its size in bytes.
Each process lists its leases in a file in `leases`, locked until it ends, so a long command can exceed the limit.
"""

import atexit
import fcntl
import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import NamedTuple, TextIO

from windthrow.common import atomic
from windthrow.common.errors import InputError
from windthrow.common.values import parse_size

_DEFAULT_LIMIT = "10GB"
_FILE_SUFFIXES = (".inventory", ".json", ".lock", ".used")
_lease_files: dict[Path, TextIO] = {}


class EntryUsage(NamedTuple):
    name: str
    """The entry's path, relative to the cache."""
    last_used: int
    size: int
    is_leased: bool


def get_size_limit() -> int:
    text = os.environ.get("WINDTHROW_CACHE_LIMIT") or _DEFAULT_LIMIT
    try:
        return parse_size(text)
    except ValueError:
        raise InputError(f"WINDTHROW_CACHE_LIMIT must be a size such as {_DEFAULT_LIMIT}, got {text!r}") from None


def lock_leases(root: Path) -> AbstractContextManager[None]:
    """Block every other lease and eviction in the cache at `root`."""
    return atomic.lock_files([root / "leases"])


def lease_entry(entry: Path) -> Path:
    """Protect `entry`, which need not exist yet, from eviction until this process ends. Return its `.used` file."""
    root, marker = entry.parents[1], Path(f"{entry}.used")
    entry.parent.mkdir(parents=True, exist_ok=True)
    with lock_leases(root):
        # `windthrow clean` may have removed the file.
        is_first_lease = root not in _lease_files or not os.path.exists(_lease_files[root].name)
        if is_first_lease:
            (root / "leases").mkdir(exist_ok=True)
            lease_path = root / "leases" / uuid.uuid4().hex
            _lease_files[root] = lease_path.open("w", encoding="utf-8")
            fcntl.flock(_lease_files[root], fcntl.LOCK_EX)
            atexit.register(lease_path.unlink, missing_ok=True)
        print(entry.relative_to(root), file=_lease_files[root], flush=True)
        marker.touch()
    if is_first_lease:
        evict_entries(root)
    return marker


def record_size(entry: Path, external_size: int = 0) -> None:
    """Store the disk usage of `entry`, plus `external_size` bytes that it takes outside the cache.

    A file with hard links, as into uv's cache, is divided among its links.
    """
    size = external_size
    for path in (entry, Path(f"{entry}.inventory"), Path(f"{entry}.json"), *entry.rglob("*")):
        with suppress(FileNotFoundError):
            file_stat = path.lstat()
            size += file_stat.st_size // file_stat.st_nlink
    Path(f"{entry}.used").write_text(str(size))


def select_evictions(entries: Sequence[EntryUsage], limit: int) -> list[EntryUsage]:
    """Return the oldest unleased entries, as many as bring the total size down to `limit`."""
    excess_bytes, evictions = sum(entry.size for entry in entries) - limit, []
    for entry in sorted(entries, key=lambda entry: entry.last_used):
        if excess_bytes > 0 and not entry.is_leased:
            evictions.append(entry)
            excess_bytes -= entry.size
    return evictions


def evict_entries(root: Path) -> None:
    """Remove the entries beyond the size limit, and the partial directories of builds whose process is gone."""
    limit = get_size_limit()
    with lock_leases(root):
        leased_names = set(_read_live_leases(root))
        entries = [_read_usage(marker, leased_names) for marker in root.glob("*/*.used")]
        for temp_path in root.glob("*/*.partial-*"):
            entry = temp_path.with_suffix("")
            if str(entry.relative_to(root)) not in leased_names and os.path.exists(f"{entry}.used"):
                shutil.rmtree(temp_path, ignore_errors=True)
        # An entry loses its `.used` file last, so an eviction that is interrupted is repeated.
        for usage in select_evictions(entries, limit):
            shutil.rmtree(root / usage.name, ignore_errors=True)
            for suffix in _FILE_SUFFIXES:
                (root / f"{usage.name}{suffix}").unlink(missing_ok=True)


def _read_usage(marker: Path, leased_names: set[str]) -> EntryUsage:
    name, text, file_stat = f"{marker.parent.name}/{marker.stem}", marker.read_bytes(), marker.stat()
    # An entry that is only a lock file still takes space.
    return EntryUsage(name, file_stat.st_mtime_ns, int(text) if text.isdigit() else 4096, name in leased_names)


def _read_live_leases(root: Path) -> Iterator[str]:
    """Yield the entries that live processes have leased, and remove the lease files of dead ones."""
    for path in root.glob("leases/*"):
        with suppress(FileNotFoundError), path.open(encoding="utf-8") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()
            except BlockingIOError:
                yield from file.read().splitlines()
