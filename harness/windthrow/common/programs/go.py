"""Obtains a Go program: builds its module if Go is installed, else downloads its release and checks the hash."""

import os
import platform
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

lazy import pooch

from windthrow.common import build_guard, cache
from windthrow.common.errors import HarnessError

_GO_ARCHITECTURES = {"x86_64": "amd64", "amd64": "amd64", "aarch64": "arm64", "arm64": "arm64"}


@dataclass(frozen=True)
class GoProgram:
    name: str
    version: str
    package: str
    release_url: str
    """A template with `{system}` and `{architecture}`, which take Go's names."""
    sha256: Mapping[str, str]
    """By `system/architecture`."""
    link_flags: str = ""


def get_host_platform() -> tuple[str, str]:
    return normalize_platform(platform.system().lower(), platform.machine())


def normalize_platform(system: str, architecture: str) -> tuple[str, str]:
    return system, _GO_ARCHITECTURES.get(architecture, architecture)


def obtain_program(program: GoProgram, system: str, architecture: str, log: Callable[[str], None]) -> Path:
    """Return the cached executable. It is downloaded if Go is absent, or too old to build it."""
    title = f"{program.name} {program.version}"

    def build_entry(directory: Path) -> None:
        output, build_error = directory / program.name, "Go is not installed"
        if shutil.which("go"):
            log(f"building {title}")
            try:
                return build_package(program.package, program.version, program.link_flags, system, architecture, output)
            except HarnessError as error:
                build_error = f"building it failed: {error}"
        log(f"downloading {title}")
        try:
            _download_release(program, system, architecture, output)
        except (OSError, ValueError) as error:
            raise HarnessError(f"cannot obtain {title}: {build_error}; downloading it failed: {error}") from None

    entry_name = f"{program.name}-{program.version}-{system}-{architecture}"
    return cache.ensure_entry("programs", entry_name, build_entry) / program.name


def run_go(cwd: Path, *args: str, **variables: str) -> str:
    result = build_guard.run_process(["go", *args], cwd, os.environ | variables)
    if result.returncode:
        raise HarnessError(result.stderr.strip()[-1000:])
    return result.stdout.strip()


def build_package(package: str, version: str, link_flags: str, system: str, architecture: str, output: Path) -> None:
    """Build `package` as the executable `output`."""
    with build_guard.create_scratch_directory() as scratch:
        # Go treats an empty variable as unset, and would install into a GOBIN that `go env -w` has saved. So it gets a
        # copy of the saved settings, in which the last line wins.
        user_settings, settings = Path(run_go(scratch, "env", "GOENV")), scratch / "settings"
        settings.write_bytes((user_settings.read_bytes() if user_settings.is_file() else b"") + b"\nGOBIN=\n")
        # GOBIN cannot be set for a cross build, so GOPATH moves instead and the module cache stays where it was.
        paths = {"GOMODCACHE": run_go(scratch, "env", "GOMODCACHE"), "GOPATH": str(scratch), "GOENV": str(settings)}
        argv = ("install", f"-ldflags=-s -w {link_flags}", f"{package}@v{version}")
        # Without cgo the program runs in any image.
        run_go(scratch, *argv, **paths, GOBIN="", GOOS=system, GOARCH=architecture, CGO_ENABLED="0")
        shutil.move(next(filter(Path.is_file, (scratch / "bin").rglob("*"))), output)
    output.chmod(0o755)


def _download_release(program: GoProgram, system: str, architecture: str, output: Path) -> None:
    if not (digest := program.sha256.get(f"{system}/{architecture}")):
        raise ValueError(f"no release is known for {system}/{architecture}")
    pooch.get_logger().setLevel("WARNING")
    url = program.release_url.format(system=system, architecture=architecture)
    pooch.retrieve(url, f"sha256:{digest}", output.name, output.parent)
    output.chmod(0o755)
