"""Fetches the Debian and conda-forge packages that the isolated engine and the substitute images consist of."""

import shutil
import subprocess
from pathlib import Path

import platformdirs

from windthrow.common import cache

# Separate from windthrow's cache, which tests relocate and `windthrow clean` empties.
CACHE_ROOT = platformdirs.user_cache_path("windthrow-tests")
KUBERNETES_VERSION = "1.34.3"

# Debian 13, because Debian 12's Docker cannot start a privileged container unless it holds every capability itself.
SYSTEM_PACKAGES = """
    base-files bash busybox-static containerd containernetworking-plugins coreutils dash docker-cli docker-registry
    docker.io etcd-server grep iproute2 iptables libc-bin mount runc tar tini util-linux
""".split()  # noqa: SIM905


def run_command(*command):
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if result.returncode:
        raise SystemExit(f"{command[0]} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def install_tools():
    if not (shutil.which("mmdebstrap") and shutil.which("socat")):
        run_command("apt-get", "update")
        run_command(
            "apt-get", "-oDPkg::Lock::Timeout=300", "install", "-y", "--no-install-recommends", "mmdebstrap", "socat"
        )


def extract_system():
    """Return a directory with SYSTEM_PACKAGES extracted. No package scripts run, so nothing is installed or started."""
    directory = CACHE_ROOT / f"system-{cache.make_key(SYSTEM_PACKAGES)}"
    if not directory.is_dir():
        temp_path = CACHE_ROOT / "system.partial"
        shutil.rmtree(temp_path, ignore_errors=True)
        run_command("mmdebstrap", "--variant=extract", f"--include={','.join(SYSTEM_PACKAGES)}", "trixie", temp_path)
        for name in ("iptables", "ip6tables"):
            (temp_path / "usr/sbin" / name).symlink_to("xtables-nft-multi")
        (temp_path / "client").mkdir()
        (temp_path / "client/docker").symlink_to("../usr/bin/docker")
        temp_path.rename(directory)
    return directory


def install_kubernetes(prefix: Path):
    """Install the Kubernetes programs under `prefix`, and return their directory."""
    names = [f"kubernetes-{part}={KUBERNETES_VERSION}" for part in ("server", "node", "client")]
    run_command("micromamba", "create", "--yes", "--no-deps", "--prefix", prefix, "--channel", "conda-forge", *names)
    return prefix / "bin"
