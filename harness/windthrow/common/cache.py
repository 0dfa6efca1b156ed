"""The cache directory, whose entries are returned only if they are intact."""

import hashlib
import json
import os
import shutil
import stat
import threading
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs
from filelock import FileLock

from windthrow.common import build_guard, eviction
from windthrow.common.atomic import replace_file

# The suffix of each entry's name. Entries of another layout are never touched: another version may be using them.
_LAYOUT_VERSION = "v2"
EVICTABLE_KINDS = ("stacks", "exports", "toolboxes", "programs", "wheels", "locks", "twins", "images")
"""The directories whose entries are evicted."""
# Threads that each make thousands of short system calls slow each other down several times over.
_check_lock = threading.Lock()


def get_root() -> Path:
    return Path(os.environ.get("WINDTHROW_CACHE") or platformdirs.user_cache_dir("windthrow")).resolve()


def make_key(*parts: object) -> str:
    """Return a short hash of `parts`, the inputs of an entry."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:20]


def hash_contents(files: Iterable[tuple[str, Path]]) -> str:
    """Return a short hash of the names and contents of `files`."""
    digests = {}
    for name, path in files:
        with path.open("rb") as file:
            digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return make_key(digests)


def lock_entry(kind: str, name: str) -> FileLock:
    """Return an entry's lock against other threads and processes. The kernel releases it when its holder dies."""
    (get_root() / kind).mkdir(parents=True, exist_ok=True)
    if kind in EVICTABLE_KINDS:
        eviction.lease_entry(get_root() / kind / name)
    return FileLock(get_root() / kind / f"{name}.lock", thread_local=False)


def find_entry(kind: str, name: str) -> Path | None:
    """Return the entry's directory, or None if it is absent or damaged. Damage that keeps a file's size is missed."""
    directory = get_root() / kind / f"{name}-{_LAYOUT_VERSION}"
    return directory if _lease_and_check(directory) else None


def ensure_entry(kind: str, name: str, build: Callable[[Path], object]) -> Path:
    """Return the entry's directory. If it is absent or damaged, `build` fills a new one, which replaces it."""
    directory = get_root() / kind / f"{name}-{_LAYOUT_VERSION}"
    if _lease_and_check(directory):
        return directory
    with lock_entry(kind, directory.name):
        if not _lease_and_check(directory):
            for stale_path in directory.parent.glob(f"{directory.name}.partial-*"):
                shutil.rmtree(stale_path, ignore_errors=True)
            temp_path = directory.with_name(f"{directory.name}.partial-{uuid.uuid4().hex[:8]}")
            with build_guard.guard_directory(temp_path):
                temp_path.mkdir()
                build(temp_path)
                Path(f"{directory}.inventory").unlink(missing_ok=True)
                _replace_tree(temp_path, directory)
                _write_inventory(directory)
                eviction.record_size(directory)
            eviction.evict_entries(get_root())
    return directory


def _lease_and_check(directory: Path) -> bool:
    marker, is_intact = eviction.lease_entry(directory), _is_intact(directory)
    if is_intact and not marker.stat().st_size:
        eviction.record_size(directory)
    return is_intact


def _replace_tree(source: Path, target: Path) -> None:
    """Move `source` to `target`. An existing directory is repaired file by file: a live run may have it mounted."""
    if source.is_dir(follow_symlinks=False) and target.is_dir(follow_symlinks=False):
        for name in {*os.listdir(target)} - {*os.listdir(source)}:
            _remove_path(target / name)
        for name in os.listdir(source):
            _replace_tree(source / name, target / name)
        return
    if source.is_dir(follow_symlinks=False) or target.is_dir(follow_symlinks=False):
        _remove_path(target)
    source.replace(target)


def _remove_path(path: Path) -> None:
    if path.is_dir(follow_symlinks=False):
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _write_inventory(directory: Path) -> None:
    """List the files of the entry `directory`, so that a missing or truncated one is detected later."""
    signatures = {str(path.relative_to(directory)): _read_signature(path) for path in directory.rglob("*")}
    with replace_file(Path(f"{directory}.inventory")) as temp_path:
        temp_path.write_text(json.dumps({"shapes": signatures}))


def _is_intact(directory: Path) -> bool:
    """Return True if `directory` has an inventory, and each file in that is unchanged."""
    with _check_lock, suppress(OSError, ValueError, KeyError, TypeError):
        expected = json.loads(Path(f"{directory}.inventory").read_bytes())["shapes"]
        changed_names = [name for name in expected if _read_signature(f"{directory}/{name}") != expected[name]]
        if all("__pycache__" in name.split("/") for name in changed_names):
            # Python may have rewritten bytecode, and runs without it. But it fails on truncated bytecode.
            for name in changed_names:
                (directory / name).unlink(missing_ok=True)
            return directory.is_dir()
    return False


def _read_signature(path: str | Path) -> int | None:
    """Return the size and executable bit of `path` as one number. Contents are not read: a stack is about 1 GB."""
    try:
        file_stat = os.stat(path)
    except OSError:
        return None
    return -1 if stat.S_ISDIR(file_stat.st_mode) else file_stat.st_size * 2 + bool(file_stat.st_mode & stat.S_IXUSR)
