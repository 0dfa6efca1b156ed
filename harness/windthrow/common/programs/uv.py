"""Runs the uv that was installed with windthrow, and installs packages and interpreters with it."""

import csv
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from subprocess import CompletedProcess

from uv import find_uv_bin

from windthrow.common import build_guard, cache
from windthrow.common.errors import HarnessError
from windthrow.common.programs.pip_settings import expose_pip_indexes

# On 401 and 403, and when offline, uv reports that there is no solution, and gives the real cause in a hint.
_OUTAGE = re.compile(
    r"Failed to fetch|error sending request|HTTP status (client|server) error|Request failed after|network timeout"
    r"|error decoding response body|Git operation failed"
    r"|could not be queried|403 Forbidden|[Nn]etwork (was|connectivity is) disabled"
)
ANY_PYTHON = ("--python", sys.executable)
"""Options for a command that builds nothing. They skip uv's interpreter search, which pyenv's shims make slow."""


class UvError(HarnessError):
    """uv failed for a reason other than the network."""


class NetworkError(HarnessError):
    """A request to an index or another server failed. Not a `UvError`, which callers may attribute to a package."""


def run_uv(*args: object, cwd: Path | None = None, env: Mapping[str, str] = frozendict()) -> str:
    """Return uv's standard output. `cwd` defaults to the cache directory, where no project's settings apply."""
    result = _run_process(args, cwd, env)
    if not result.returncode:
        return result.stdout
    message = " ".join(re.sub(r"[×╰─▶├│]", "", result.stderr).split())  # noqa: RUF001
    if _OUTAGE.search(message):
        cause = re.sub(r".*No solution found.*?hint: ", "", message)
        raise NetworkError(f"a package index or download is unavailable: {cause[-3000:]}")
    if "No solution found" in message:
        raise UvError(message if len(message) <= 3000 else f"{message[:1000]} ... {message[-2000:]}")
    raise UvError(f"uv failed: {result.stderr.strip()[-3000:]}")


def list_included_files(requirements: Path) -> list[Path]:
    """Return `requirements` and the files that it includes and uv can read. Only uv's trace lists them all."""
    trace_env = {"RUST_LOG": "uv_requirements_txt=trace", "UV_LOG_CONTEXT": "1"}
    command = ("pip", "compile", "-v", "-", "--excludes", requirements, *ANY_PYTHON)
    trace = _run_process(command, requirements.parent, trace_env).stderr
    names = re.findall(r"(?m)parse_impl requirements_txt=(.+)$", trace)
    if not names:
        raise UvError(f"uv did not report which files {requirements} includes: {trace.strip()[-1000:]}")
    return [requirements.parent / name for name in names]


def _run_process(args: Iterable[object], cwd: Path | None, env: Mapping[str, str]) -> CompletedProcess[str]:
    cache.get_root().mkdir(parents=True, exist_ok=True)
    environment = {"UV_SYSTEM_CERTS": "1", **os.environ, **env}
    environment.pop("VIRTUAL_ENV", None)
    argv = [find_uv_bin(), "--color", "never", "--no-progress", *args]
    with expose_pip_indexes() as pip_variables:
        return build_guard.run_process(argv, cwd or cache.get_root(), environment | pip_variables)


def install_packages(root: Path, *args: object, cwd: Path | None = None, env: Mapping[str, str] = frozendict()) -> None:
    """Run `uv pip install` with `args`, which must make it install below `root`, and verify the files' sizes."""
    run_uv("pip", "install", *args, cwd=cwd, env=env)
    # uv installs hard links to its cache, so a file that was truncated in any environment is truncated there too.
    if damaged_names := _find_damaged_packages(root):
        reinstalls = [f"--reinstall-package={name}" for name in damaged_names]
        run_uv("pip", "install", "--no-cache", *reinstalls, *args, cwd=cwd, env=env)


def _find_damaged_packages(root: Path) -> list[str]:
    """Return the packages with a file whose size differs from their RECORD's. Two packages may list one file."""
    owners: dict[str, dict[str, str]] = defaultdict(dict)
    for record in (*root.glob("*.dist-info/RECORD"), *root.glob("lib/*/site-packages/*.dist-info/RECORD")):
        package, site_packages = record.parent.name.partition("-")[0], record.parents[1]
        for row in csv.reader(record.read_text("utf-8", "replace").splitlines()):
            if len(row) == 3 and row[2]:
                owners[f"{site_packages}/{row[0]}"][row[2]] = package
    intact_paths = {path for path in owners if os.path.isfile(path) and str(os.path.getsize(path)) in owners[path]}
    return sorted({package for path in owners.keys() - intact_paths for package in owners[path].values()})


def obtain_interpreter(version: str, log: Callable[[str], None]) -> Path:
    with suppress(UvError):
        return _find_interpreter(version)
    # uv sees only pyenv's shims, which fail for a version that is not selected.
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv") / "versions"
    for pattern in (f"{version}/bin/python", f"{version}.*/bin/python"):
        with suppress(StopIteration, PermissionError):
            return next(pyenv.glob(pattern)).resolve()
    log(f"installing Python {version}")
    try:
        run_uv("python", "install", "--no-bin", version)
        return _find_interpreter(version)
    except (UvError, NetworkError) as error:
        raise HarnessError(f"install Python {version} and put it on PATH: {error}") from None


def _find_interpreter(version: str) -> Path:
    return Path(run_uv("python", "find", "--system", "--no-project", version).strip()).resolve()
