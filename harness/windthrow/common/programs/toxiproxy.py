"""The Toxiproxy server that runs on the nodes."""

import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from windthrow.common.programs import go

_VERSION = "2.13.0"
PROGRAM = go.GoProgram(
    name="toxiproxy-server",
    version=_VERSION,
    package="github.com/Shopify/toxiproxy/v2/cmd/server",
    release_url=f"https://github.com/Shopify/toxiproxy/releases/download/v{_VERSION}/"
    "toxiproxy-server-{system}-{architecture}",
    sha256={
        "linux/amd64": "bf529e8bb9a05cd293f45a3f1d0aa66ff9469680dcdca7e0ebeae21f1b83de89",
        "linux/arm64": "9a7e2db359153772f26f9382adf5cd7305ee9d4cb2d4956922b5df38fe16c37e",
    },
    link_flags=f"-X github.com/Shopify/toxiproxy/v2.Version={_VERSION}",
)


def find_on_path() -> Path | None:
    """Return the server on PATH if its version is 2.13. Faults depend on how that release closes sockets."""
    if not (path := shutil.which(PROGRAM.name)):
        return None
    output = subprocess.run([path, "-version"], capture_output=True, text=True).stdout
    return Path(path).resolve() if output.rpartition(" ")[2].lstrip("v").startswith("2.13.") else None


def obtain_server(architecture: str, log: Callable[[str], None]) -> Path:
    target = go.normalize_platform("linux", architecture)
    return (find_on_path() if target == go.get_host_platform() else None) or go.obtain_program(PROGRAM, *target, log)
