"""The `local` backend: nodes are Linux namespaces on the host. It needs neither root nor a daemon."""

import ctypes.util
import platform
import re
import shutil
import subprocess
import sys
import uuid
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path

from windthrow import stacks
from windthrow.cluster.backends import owner, toolbox
from windthrow.cluster.backends.base import BackendFeature, Prerequisite
from windthrow.cluster.backends.local.java import find_java_home
from windthrow.common import cache
from windthrow.node import layout
lazy from windthrow.cluster.backends.local.provider import LocalProvider

FEATURES = frozenset({BackendFeature.SMALL_SHARED_DISK})
_APPARMOR_SYSCTL = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_TEST_RULES = """table ip trial {
    chain front { type nat hook prerouting priority -100; tcp dport 1 dnat to 127.0.0.1:2; }
    chain late { type filter hook output priority 0; ct status dnat tcp dport 1 counter reject with tcp reset; }
}"""


def get_architecture() -> str:
    return platform.machine()


def get_memory_limit() -> int | None:
    return None


def check_prerequisites() -> list[Prerequisite]:
    if sys.platform != "linux":
        return [Prerequisite("Linux", False, "use --backend docker")]
    release = tuple(int(part) for part in re.findall(r"\d+", platform.release())[:2])
    gomp, namespace_check = ctypes.util.find_library("gomp"), _check_namespaces()
    return [
        Prerequisite("Linux 5.6 or later", release >= (5, 6), platform.release()),
        namespace_check,
        _check_nftables(can_unshare=namespace_check.is_met),
        Prerequisite("OpenMP, for LightGBM", bool(gomp), gomp or "install the package `libgomp1` (or `libgomp`)"),
    ]


def _run_in_namespaces(*command: str) -> str | None:
    """Run `command` in new namespaces. Return the error if they cannot be created or it fails, else None."""
    argv = [sys.executable, "-I", "-S", str(Path(__file__).parents[1] / "namespaces/kernel.py"), *command]
    result = subprocess.run(argv, capture_output=True, text=True)
    lines = result.stderr.strip().splitlines() or [f"status {result.returncode}"]
    return next((line for line in lines if "Error: " in line), lines[-1]) if result.returncode else None


def _check_namespaces() -> Prerequisite:
    if not (error := _run_in_namespaces()):
        return Prerequisite("user namespaces", True, "allowed")
    fix = "check the sysctl user.max_user_namespaces; inside a container, they need extra privileges"
    if _APPARMOR_SYSCTL.exists() and _APPARMOR_SYSCTL.read_text().strip() == "1":
        fix = f"Ubuntu restricts them: `sudo sysctl kernel.{_APPARMOR_SYSCTL.name}=0` allows them until the next boot"
    return Prerequisite("user namespaces", False, f"{error}. {fix}; or use --backend docker")


def _check_nftables(can_unshare: bool) -> Prerequisite:
    if not (nft := shutil.which("nft", path=layout.PATH)):
        return Prerequisite("nftables", False, "install the package `nftables`")
    if can_unshare and (error := _run_in_namespaces(nft, _TEST_RULES)):
        modules = "nf_tables, nft_nat, nft_chain_nat, nft_ct and nft_reject_ipv4"
        return Prerequisite("nftables", False, f"rules do not load ({error}): the kernel needs its modules {modules}")
    return Prerequisite("nftables", True, nft)


def open_provider(
    lock: stacks.Lock, mounts: Mapping[str, Path], log: Callable[[str], None], small_disks: Mapping[str, int]
) -> closing[LocalProvider]:
    java_binds = {layout.JAVA: find_java_home(lock.versions["pyspark"])} if lock.needs_java else {}
    stack = stacks.build_environment(lock, log)
    python = stack / "bin/python"
    binds = {layout.STACK: stack, layout.TOOLBOX: toolbox.build_toolbox(lock, log, python.resolve()), **java_binds}
    binds |= {str(prefix): prefix for prefix in (python.readlink().parents[1], python.resolve().parents[1])}
    binds |= {str(Path(layout.WORK, name)): path for name, path in mounts.items()}
    scratch = cache.get_root() / "scratch" / f"{owner.get_label()}.{uuid.uuid4().hex[:8]}"
    return closing(LocalProvider(scratch, binds, small_disks))


def remove_orphans() -> list[str]:
    """Remove the directories of dead runs, as after a power failure. Their processes always exit with the harness."""
    orphans = [path for path in (cache.get_root() / "scratch").glob("*.*") if owner.is_dead(path.stem)]
    for path in orphans:
        shutil.rmtree(path, ignore_errors=True)
    return [f"directory {path}" for path in orphans]


def purge_cache() -> list[str]:
    return []
