"""Finds and reads the files in which package managers pin a job's versions. uv reads requirements files itself."""

import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from ruamel.yaml.error import YAMLError

from windthrow.common.errors import InputError
from windthrow.common.source_files import decode_text
from windthrow.engines import ENGINE_PACKAGES
from windthrow.stacks import lock_cache
from windthrow.stacks.lock_files import conda, pdm, pipenv, poetry, pylock, uv_lock
from windthrow.stacks.lock_files.base import Dependencies

_READERS: dict[str, Callable[[Path, str], Dependencies]] = {
    "uv.lock": uv_lock.read_lock,
    "poetry.lock": poetry.read_lock,
    "pdm.lock": pdm.read_lock,
    "pylock.toml": pylock.read_lock,
    "Pipfile.lock": pipenv.read_lock,
    "pixi.lock": conda.read_pixi_lock,
    "environment.yml": conda.read_environment,
    "environment.yaml": conda.read_environment,
}
_LOCK_COMMANDS = {"Pipfile": ("Pipfile.lock", "pipenv lock"), "pixi.toml": ("pixi.lock", "pixi lock")}
MANIFESTS = ("environment.yml", "environment.yaml", *_LOCK_COMMANDS)
"""Files that need not pin versions, so an environment that was created from one is more precise."""
_LOCKS = (*(name for name in _READERS if name not in MANIFESTS), "requirements.lock", "requirements.txt")
_LIBRARY_REFERENCE = re.compile(
    rf"""(?im)(^|["'/]|- |::)[ \t]*(py-)?({"|".join(ENGINE_PACKAGES)}|xgboost|lightgbm)"""
    r"""([_-](core|default|train|tune|data|all|cpu|gpu|ray|cu\d+))?([\[=<>~! ;"']|-\d|$)|^-r """
)


def find_lock(directory: Path) -> Path | None:
    """Return the first lock in `directory` that names a library under test, else the first of any."""
    paths = [directory / name for name in (*_LOCKS, *MANIFESTS)]
    paths[1:1] = uv_lock.find_workspace_locks(directory)
    paths += sorted(directory.glob("pylock.*.toml"))
    existing_paths = [path for path in paths if path.is_file()]
    return next(filter(has_library_reference, existing_paths), next(iter(existing_paths), None))


def has_library_reference(path: Path) -> bool:
    """Check whether the file mentions a library under test, or includes another file that might."""
    return path.is_file() and bool(_LIBRARY_REFERENCE.search(decode_text(path.read_bytes())))


def read_dependencies(path: Path, project: Path | None, architecture: str) -> Dependencies:
    """Read `path` in the format that its name implies. `project` is the directory of the project that it locks."""
    if path.name in _LOCK_COMMANDS:
        lock_name, command = _LOCK_COMMANDS[path.name]
        if not path.with_name(lock_name).is_file():
            raise InputError(f"{path}:1: the versions are in {lock_name}, which does not exist; run `{command}`")
        path = path.with_name(lock_name)
    name = re.sub(r"^pylock\.[^.]+\.toml$", "pylock.toml", path.name)
    if name not in _READERS:
        return Dependencies(files=[path])
    # A workspace member reads its root's lock as if the lock were its own.
    path = project / name if project and name == "uv.lock" else path
    inputs = [path, *uv_lock.find_workspace_locks(path.parent), *path.parent.glob("p*.toml")]
    return _read_cached(name, path, architecture, lock_cache.hash_files(inputs))


@lru_cache(maxsize=16)
def _read_cached(name: str, path: Path, architecture: str, content_key: str) -> Dependencies:
    try:
        return _READERS[name](path, architecture)
    except KeyError as error:
        raise InputError(f"{path}: not a valid {name}: the key {error} is missing") from None
    except (AttributeError, TypeError, ValueError, YAMLError) as error:
        raise InputError(f"{path}: not a valid {name}: {' '.join(str(error).split())}") from None
