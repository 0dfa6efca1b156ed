"""Builds a node's file system from an allowlist. Home directories, /run and its sockets are not on the list."""

from collections.abc import Mapping
from pathlib import Path

from windthrow.cluster.backends.namespaces import kernel
from windthrow.node import layout

_SYSTEM_DIRECTORIES = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "etc")
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_RESTRICTED_FLAGS = kernel.NO_SUID | kernel.NO_DEVICES | kernel.NO_EXEC


def enter_root(directory: Path, shared: Path, objects: Path, mounts: Mapping[str, str], disk_size: int) -> None:
    """Build and enter a root in `directory`. `mounts` maps read-only paths to sources. `disk_size` 0 is unlimited."""
    root = directory / "root"
    kernel.mount("tmpfs", root, options="mode=755,size=64m")

    def map_path(path: str) -> Path:
        return root / path.lstrip("/")

    for name in _SYSTEM_DIRECTORIES:
        source = Path("/", name)
        if source.is_symlink():
            map_path(name).symlink_to(source.readlink())
        elif source.is_dir():
            kernel.bind(source, map_path(name))
    (directory / "hosts").touch()
    kernel.bind(directory / "hosts", map_path("/etc/hosts"), is_writable=True)
    disk = directory / "disk"
    if disk_size:
        kernel.mount("tmpfs", disk, options=f"size={disk_size}")
    for name, target in (("tmp", "/tmp"), ("tmp", "/var/tmp"), ("work", layout.WORK)):
        (disk / name).mkdir(parents=True, exist_ok=True)
        kernel.bind(disk / name, map_path(target), is_writable=True)
    kernel.bind(shared, map_path(layout.SHARED), is_writable=True)
    kernel.bind(objects, map_path(layout.OBJECTS), is_writable=True)
    for target, mount_source in mounts.items():
        if target != "/":
            kernel.bind(Path(mount_source), map_path(target))

    for name in _DEVICES:
        kernel.bind(Path("/dev", name), map_path(f"/dev/{name}"), is_writable=True)
    for name, target in (("fd", "fd"), ("stdin", "fd/0"), ("stdout", "fd/1"), ("stderr", "fd/2")):
        map_path(f"/dev/{name}").symlink_to(f"/proc/self/{target}")
    kernel.mount("devpts", map_path("/dev/pts"), options="newinstance,ptmxmode=666")
    map_path("/dev/ptmx").symlink_to("pts/ptmx")
    kernel.mount("tmpfs", map_path("/dev/shm"), options="mode=1777,size=4g")
    kernel.mount("proc", map_path("/proc"), _RESTRICTED_FLAGS)
    kernel.mount("sysfs", map_path("/sys"), _RESTRICTED_FLAGS | kernel.READ_ONLY)
    # If the harness runs as root, a node's root user is the host's, and could write to these.
    for path in map(map_path, ("/proc/sys", "/proc/sysrq-trigger", "/proc/irq")):
        if path.exists():
            kernel.bind(path, path)
    kernel.pivot_root(root)
