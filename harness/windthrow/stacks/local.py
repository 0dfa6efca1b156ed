"""Turns a wheel or a checkout on this machine into a requirement that changes whenever its content does."""

import hashlib
import os
import shutil
import subprocess
import tempfile
import tomllib
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from windthrow.common import cache, source_files
from windthrow.common.errors import InputError
from windthrow.common.programs import uv


def is_project(directory: Path) -> bool:
    return any((directory / name).is_file() for name in ("pyproject.toml", "setup.py"))


def is_package(directory: Path) -> bool:
    """Return False for an application whose pyproject.toml only lists dependencies."""
    pyproject = read_pyproject(directory)
    match pyproject.get("tool"):
        case {"poetry": {"package-mode": False}} | {"pdm": {"distribution": False}} | {"uv": {"package": False}}:
            return False
    return (directory / "setup.py").is_file() or "build-system" in pyproject


def read_toml(path: Path, *keys: str) -> dict[str, Any]:
    """Return the table at `keys` in the file `path`, which is empty if the file or the table is absent."""
    try:
        table = tomllib.loads(path.read_text("utf-8-sig")) if path.is_file() else {}
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: {error}") from None
    for key in keys:
        table = table.get(key, {})
    return table


def read_pyproject(directory: Path, *keys: str) -> dict[str, Any]:
    return read_toml(directory / "pyproject.toml", *keys)


def make_requirement(path: Path, python: str, log: Callable[[str], None]) -> str:
    path = path.resolve()
    wheel = _build_wheel(path, python, log) if path.is_dir() else path
    try:
        package = parse_wheel_filename(wheel.name)[0]
    except InvalidWheelFilename as error:
        raise InputError(f"{path}: not a wheel or a project directory ({error})") from None
    # Hash the wheel's members and not its bytes, which include the time of the build.
    name = cache.make_key(wheel.name, _hash_members(wheel))
    entry = cache.ensure_entry("wheels", name, lambda directory: shutil.copyfile(wheel, directory / wheel.name))
    return f"{package} @ {(entry / wheel.name).as_uri()}"


def _hash_members(wheel: Path) -> dict[str, tuple[str, bool]]:
    """Return each member's hash, and whether it is executable."""
    try:
        with zipfile.ZipFile(wheel) as archive:
            members = {
                info.filename: (hashlib.sha256(archive.read(info)).hexdigest(), bool(info.external_attr >> 16 & 0o100))
                for info in archive.infolist()
            }
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{wheel}: this wheel cannot be read: {error}") from None
    if not any(name.endswith(".dist-info/METADATA") for name in members):
        raise InputError(f"{wheel}: this wheel has no METADATA")
    return members


def _build_wheel(checkout: Path, python: str, log: Callable[[str], None]) -> Path:
    if not is_project(checkout):
        raise InputError(f"{checkout}: there is no pyproject.toml or setup.py in this directory")
    # XGBoost and LightGBM build their Python package from its parent directory.
    is_nested = checkout.name == "python-package" and (checkout.parent / "CMakeLists.txt").is_file()
    root = checkout.parent if is_nested else checkout
    sources = _list_sources(root)

    def build_entry(directory: Path) -> None:
        log(f"building {checkout.name}")
        # A copy is built, so that the checkout gains no files and a stale build/ directory cannot get into the wheel.
        with tempfile.TemporaryDirectory(dir=directory) as copy:
            for name, file in sources.items():
                Path(copy, name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, Path(copy, name))
            if (root / ".git").exists():
                Path(copy, ".git").symlink_to(root / ".git")
            source = Path(copy, checkout.relative_to(root))
            try:
                # In the checkout, its own indexes apply to its build requirements.
                options = ("--wheel", "--python", uv.obtain_interpreter(python, log), "--out-dir", directory)
                uv.run_uv("build", *options, source, cwd=checkout)
            except uv.UvError as error:
                raise InputError(f"{checkout} does not build: {error}") from None

    def build_cached(key_files: Mapping[str, Path]) -> Path:
        name = cache.make_key(python, sorted(sources), cache.hash_contents(key_files.items()))
        return next(cache.ensure_entry("wheels", name, build_entry).glob("*.whl"))

    # Scenario files are edited between runs, so they are part of the key only if the wheel contains one.
    scenarios = {name for name, file in sources.items() if source_files.is_scenario(file)}
    wheel = build_cached({name: file for name, file in sources.items() if name not in scenarios})
    with zipfile.ZipFile(wheel) as archive:
        member_names = {Path(name).name for name in archive.namelist()}
    return build_cached(sources) if any(Path(name).name in member_names for name in scenarios) else wheel


def _list_sources(root: Path) -> dict[str, Path]:
    """Return the files by path relative to `root`, without those that git ignores, such as build output."""
    paths = source_files.exclude_outputs(root, _list_git_files(root)) if (root / ".git").exists() else [root]
    return {str(file.relative_to(root)): file for path in paths for file in source_files.list_files(path)}


def _list_git_files(root: Path) -> list[Path]:
    # git does not discover another user's repository, but reads one that is named explicitly, as the user has done. Its
    # settings could name a file system monitor to run, which a listing does not need.
    git = ["git", "--git-dir=.git", "--work-tree=.", "-c", "core.fsmonitor="]
    argv = [*git, "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    result = subprocess.run(argv, cwd=root, capture_output=True)
    if result.returncode:
        raise InputError(f"{root}: git cannot list this checkout: {result.stderr.decode(errors='replace').strip()}")
    return [root / name for name in os.fsdecode(result.stdout).split("\0") if name]
