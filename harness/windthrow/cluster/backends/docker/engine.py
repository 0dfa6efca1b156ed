"""The connection to the Docker engine, which the `kind` backend shares."""

import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import docker
from docker.errors import DockerException

from windthrow.cluster.backends.base import Prerequisite
from windthrow.common.errors import HarnessError

_CALL_TIMEOUT = 300
_PODMAN_ERROR = "this machine has Podman, which windthrow cannot use: install Docker Engine, or on Linux use `local`"


@contextmanager
def wrap_errors(action: str) -> Iterator[None]:
    """Convert Docker's errors during `action` to HarnessError. The SDK's transport errors are OSErrors."""
    try:
        yield
    except (DockerException, OSError) as error:
        raise HarnessError(f"Docker could not {action}: {getattr(error, 'explanation', None) or error}") from error


def open_client() -> closing[docker.DockerClient]:
    try:
        return closing(docker.from_env(timeout=_CALL_TIMEOUT))
    except DockerException as error:
        if "PermissionError" in str(error):
            advice = "run `sudo usermod -aG docker $USER`, then log in again"
            raise HarnessError(f"you may not use Docker's socket: {advice}") from error
        if shutil.which("podman") and not shutil.which("dockerd"):
            raise HarnessError(_PODMAN_ERROR) from error
        advice = "start Docker Desktop" if sys.platform == "darwin" else "run `sudo systemctl start docker`"
        alternative = "point DOCKER_HOST at an engine on this machine"
        raise HarnessError(f"no Docker engine answers: install Docker and {advice}, or {alternative}") from error


def get_architecture() -> str:
    with open_client() as client, wrap_errors("describe itself"):
        return str(client.info()["Architecture"])


def get_memory_limit() -> int | None:
    """Return the engine's total memory, which with Docker Desktop is that of a virtual machine."""
    with open_client() as client, wrap_errors("describe itself"):
        return int(client.info()["MemTotal"])


def get_security_options(info: Mapping[str, Any]) -> list[str]:
    """Return the security options for a node's container on the engine that `info` describes."""
    # With this option, AppArmor prevents the snap's engine from starting any program.
    options = [] if info["DockerRootDir"].startswith("/var/snap/") else ["no-new-privileges"]
    # Under SELinux, a container could read a mount only after the user's files had been relabeled.
    has_selinux = any(option.startswith("name=selinux") for option in info["SecurityOptions"] or ())
    return [*options, "label=disable"] if has_selinux else options


def check_prerequisites() -> list[Prerequisite]:
    try:
        with open_client() as client, wrap_errors("describe itself"):
            info, components = client.info(), client.version().get("Components") or ()
    except HarnessError as error:
        return [Prerequisite("Docker engine", False, str(error))]
    if any("Podman" in component["Name"] for component in components):
        return [Prerequisite("Docker engine", False, _PODMAN_ERROR)]
    summary = f"{info['ServerVersion']}, {info['OSType']} on {info['Architecture']}, {info['MemTotal'] / 2**30:.0f} GiB"
    if info["OSType"] != "linux" or info["Architecture"] not in ("x86_64", "aarch64"):
        return [Prerequisite("Docker engine", False, f"{summary}: switch it to Linux containers on x86_64 or aarch64")]
    return [Prerequisite("Docker engine", True, summary)]
