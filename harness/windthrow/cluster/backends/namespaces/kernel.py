"""System calls for namespaces and mounts.

As a script, it creates namespaces and fails if that is not permitted. Any arguments are a command to run in them.
"""

import ctypes
import errno
import os
import re
import sys
from pathlib import Path

NEW_MOUNTS, NEW_HOST_NAME, NEW_IPC = 0x20000, 0x4000000, 0x8000000
NEW_USERS, NEW_PIDS, NEW_NETWORK = 0x10000000, 0x20000000, 0x40000000
READ_ONLY, NO_SUID, NO_DEVICES, NO_EXEC = 1, 2, 4, 8
_REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 32, 0x1000, 0x4000, 0x40000
_PIVOT_ROOT = {"x86_64": 155, "aarch64": 41}
_DROP_CAPABILITY = 24
# A mount that is shadowed by a later one, or that this user cannot access. A node cannot write there either.
_UNREACHABLE_ERRNOS = (errno.ENOENT, errno.ENOTDIR, errno.EINVAL, errno.EACCES)

_libc = ctypes.CDLL(None, use_errno=True)


def _call_libc(name: str, *args: object) -> None:
    if getattr(_libc, name)(*args) != 0:
        raise OSError(ctypes.get_errno(), f"{name}{args}: {os.strerror(ctypes.get_errno())}")


def unshare(flags: int) -> None:
    _call_libc("unshare", flags)
    if flags & NEW_MOUNTS:
        _call_libc("mount", None, b"/", None, _RECURSIVE | _PRIVATE, None)


def become_root(flags: int) -> None:
    """Enter a user namespace that maps this user to root, and the new namespaces in `flags`."""
    uid, gid = os.geteuid(), os.getegid()
    _call_libc("unshare", NEW_USERS)
    for name, text in (("setgroups", "deny"), ("uid_map", f"0 {uid} 1"), ("gid_map", f"0 {gid} 1")):
        Path("/proc/self", name).write_text(text)
    unshare(flags)


def enter_network_namespace(namespace_fd: int) -> None:
    _call_libc("setns", namespace_fd, NEW_NETWORK)


def mount(filesystem_type: str, target: Path, flags: int = 0, options: str = "") -> None:
    target.mkdir(parents=True, exist_ok=True)
    _call_libc("mount", filesystem_type.encode(), bytes(target), filesystem_type.encode(), flags, options.encode())


def bind(source: Path, target: Path, is_writable: bool = False) -> None:
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.mkdir() if source.is_dir() else target.touch()
    _call_libc("mount", bytes(source), bytes(target), None, _BIND | _RECURSIVE, None)
    if is_writable:
        return
    # A remount changes one mount only, and the call that changes a whole tree needs Linux 5.12.
    _make_read_only(target)
    for mount_point in _list_submounts(target.resolve()):
        try:
            _make_read_only(mount_point)
        except OSError as error:
            if error.errno not in _UNREACHABLE_ERRNOS:
                raise


def _make_read_only(mount_point: Path) -> None:
    # A user namespace may add to a mount's restrictions, but must repeat those that it has.
    restrictions = os.statvfs(mount_point).f_flag & (NO_SUID | NO_DEVICES | NO_EXEC)
    _call_libc("mount", None, bytes(mount_point), None, _REMOUNT | _BIND | READ_ONLY | restrictions, None)


def _list_submounts(root: Path) -> list[Path]:
    raw_paths = [line.split(b" ")[4] for line in Path("/proc/self/mountinfo").read_bytes().split(b"\n") if line]
    names = [os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda match: bytes([int(match[1], 8)]), path)) for path in raw_paths]
    return [Path(name) for name in names if name.startswith(f"{root}/") and os.path.realpath(name) == name]


def pivot_root(root: Path) -> None:
    os.chdir(root)
    _call_libc("syscall", _PIVOT_ROOT[os.uname().machine], b".", b".")
    _call_libc("umount2", b".", 2)
    os.chdir("/")


def keep_capabilities(capabilities: set[int]) -> None:
    """Drop all but `capabilities` from the bounding set. Takes effect at the next exec."""
    for capability in range(int(Path("/proc/sys/kernel/cap_last_cap").read_text()) + 1):
        if capability not in capabilities:
            _call_libc("prctl", _DROP_CAPABILITY, ctypes.c_ulong(capability), 0, 0, 0)


if __name__ == "__main__":
    become_root(NEW_NETWORK | NEW_MOUNTS | NEW_PIDS)
    if child_pid := os.fork():
        raise SystemExit(os.waitpid(child_pid, 0)[1] != 0)
    mount("proc", Path("/proc"), NO_SUID | NO_DEVICES | NO_EXEC)
    if sys.argv[1:]:
        os.execv(sys.argv[1], sys.argv[1:])
