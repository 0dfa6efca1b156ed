"""Caches uv's resolutions, so that two runs of a cell test the same versions, and the second needs no uv."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from windthrow.common import cache, eviction
from windthrow.common.atomic import replace_file
from windthrow.common.programs import uv


def load_or_compute[T](kind: type[T], inputs: object, compute: Callable[[], T], is_valid: Callable[[T], bool]) -> T:
    """Return the value cached for `inputs`. If it is absent, damaged or not `is_valid`, store that of `compute`."""
    name, adapter = cache.make_key(inputs), TypeAdapter(kind)
    path = cache.get_root() / "locks" / f"{name}.json"
    with cache.lock_entry("locks", name):
        with suppress(FileNotFoundError, ValidationError):
            if is_valid(value := adapter.validate_json(path.read_bytes())):
                return value
        value = compute()
        with replace_file(path) as temp_path:
            temp_path.touch(0o600)  # an index's URL may hold a password
            temp_path.write_bytes(adapter.dump_json(value))
        eviction.record_size(path.with_suffix(""))
        return value


def list_included_files(requirements: Path) -> list[Path]:
    """Return `requirements` and the files that it includes. uv is run again when any of them has changed."""

    def scan_files() -> tuple[list[Path], str]:
        files = uv.list_included_files(requirements)
        return files, hash_files(files)

    key = ("included files", requirements)
    return load_or_compute(tuple[list[Path], str], key, scan_files, lambda value: hash_files(value[0]) == value[1])[0]


def hash_files(files: Iterable[Path]) -> str:
    return cache.hash_contents((str(path), path) for path in files if path.is_file())
