"""Atomic file replacement, and locks that serialize concurrent writers."""

import fcntl
import os
import stat
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PARTIAL_PREFIX = ".windthrow-partial-"


@contextmanager
def replace_file(file: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `file`, keeping its mode and owner, if the block succeeds."""
    file = Path(os.path.realpath(file))
    temp_path = file.with_name(PARTIAL_PREFIX + uuid.uuid4().hex)
    old_stat = file.stat() if file.exists() else None
    try:
        if old_stat:
            temp_path.touch(0o600)
            with suppress(OSError):  # only root can change the owner
                os.chown(temp_path, old_stat.st_uid, old_stat.st_gid)
            temp_path.chmod(stat.S_IMODE(old_stat.st_mode) | 0o600)
        yield temp_path
        if old_stat:
            temp_path.chmod(stat.S_IMODE(temp_path.stat().st_mode & old_stat.st_mode))
        temp_path.replace(file)
    finally:
        temp_path.unlink(missing_ok=True)


@contextmanager
def lock_files(files: Iterable[Path]) -> Iterator[None]:
    """Block other writers of `files`. Their directories are locked, so no lock file is needed."""
    with ExitStack() as stack:
        # A fixed lock order prevents deadlock.
        for directory in sorted({file.resolve().parent for file in files}):
            directory.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(directory, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
