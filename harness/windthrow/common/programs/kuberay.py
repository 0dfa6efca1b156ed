"""The KubeRay operator, built from its Go module because its releases include no executable."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from windthrow.common import cache
from windthrow.common.errors import HarnessError
from windthrow.common.programs import go

VERSION = "1.8.0"
_MODULE = "github.com/ray-project/kuberay/ray-operator"


class Operator(NamedTuple):
    program: Path
    definitions: list[Path]
    """The manifests of its custom resources and its role."""


def build_operator(architecture: str, log: Callable[[str], None]) -> Operator:
    """Return the cached operator for Linux on `architecture`."""
    system, architecture = go.normalize_platform("linux", architecture)

    def build_entry(directory: Path) -> None:
        if not shutil.which("go"):
            raise HarnessError("`cluster.operator` builds KubeRay with Go: install Go 1.27 or later")
        log(f"building KubeRay {VERSION}, which takes a few minutes")
        go.build_package(_MODULE, VERSION, "", system, architecture, directory / "operator")
        source = Path(json.loads(go.run_go(directory, "mod", "download", "-json", f"{_MODULE}@v{VERSION}"))["Dir"])
        for file in (*source.glob("config/crd/bases/*.yaml"), source / "config/rbac/role.yaml"):
            shutil.copyfile(file, directory / file.name)

    directory = cache.ensure_entry("programs", f"kuberay-{VERSION}-{system}-{architecture}", build_entry)
    return Operator(directory / "operator", sorted(directory.glob("*.yaml")))
