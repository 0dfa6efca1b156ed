"""Lists and damages files in the shared directory. It follows no symbolic links, so it cannot escape the directory."""

from __future__ import annotations

import os
import stat
from contextlib import ExitStack, suppress

import psutil

from .. import layout
from ..protocol.requests import StoredFile
from . import processes


def list_files() -> list[StoredFile]:
    files = []
    for directory, _, names in os.walk(layout.SHARED):
        for path in (os.path.join(directory, name) for name in names):
            with suppress(FileNotFoundError):
                status = os.lstat(path)
                if stat.S_ISREG(status.st_mode):
                    files.append(StoredFile(os.path.relpath(path, layout.SHARED), status.st_size, status.st_mtime))
    return files


def list_files_being_written() -> list[str]:
    paths = []
    for process in processes.list_all():
        with suppress(psutil.Error):
            paths += [fd.path for fd in process.open_files() if fd.flags & os.O_ACCMODE != os.O_RDONLY]
    return [os.path.relpath(path, layout.SHARED) for path in paths if path.startswith(f"{layout.SHARED}/")]


def damage_file(path: str, action: str, offset: int) -> bool:
    """Implement `DamageSharedFile`."""
    *directories, name = path.split("/")
    if ".." in (*directories, name):
        raise ValueError(f"{path} is outside the shared directory")
    with ExitStack() as stack, suppress(FileNotFoundError, NotADirectoryError):

        def open_at(part: str, flags: int, parent_fd: int | None) -> int:
            descriptor = os.open(part, flags | os.O_NOFOLLOW, dir_fd=parent_fd)
            stack.callback(os.close, descriptor)
            return descriptor

        directory_fd = open_at(layout.SHARED, os.O_DIRECTORY, None)
        for part in directories:
            directory_fd = open_at(part, os.O_DIRECTORY, directory_fd)
        if not stat.S_ISREG(os.stat(name, dir_fd=directory_fd, follow_symlinks=False).st_mode):
            return False
        if action == "delete":
            os.unlink(name, dir_fd=directory_fd)
            return True
        fd = open_at(name, os.O_RDWR, directory_fd)
        if (status := os.fstat(fd)).st_size <= offset:
            return False
        if action == "cut":
            os.ftruncate(fd, offset)
        else:
            os.pwrite(fd, bytes([os.pread(fd, 1, offset)[0] ^ 1]), offset)
        # Disk corruption does not change timestamps, and a job may select its checkpoint by them.
        os.utime(fd, ns=(status.st_atime_ns, status.st_mtime_ns))
        return True
    return False
