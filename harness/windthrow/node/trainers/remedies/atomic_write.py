"""A file write that leaves either the old content or all of the new."""

import contextlib
import errno
import os
import pathlib
import sys
import time
import uuid
from typing import Any


def resolve_local_path(path: Any) -> pathlib.Path:
    if "://" in str(path):
        raise ValueError(f"path must be on a file system, got the URL {path}")
    return pathlib.Path(path).expanduser().resolve()


def write_atomically(path: Any, content: bytes, timeout: float = 30) -> None:
    """Replace the file `path` with `content`. Retry for `timeout` seconds after an error such as a full disk."""
    path, deadline = resolve_local_path(path), time.monotonic() + timeout
    while True:
        temporary_path = path.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with open(temporary_path, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            try:
                os.replace(temporary_path, path)
            except OSError as error:
                if error.errno not in (errno.ENOSYS, errno.ENOTSUP):
                    raise
                path.write_bytes(content)  # a mounted bucket has no rename, but its uploads are atomic
            return
        except OSError as error:
            if time.monotonic() >= deadline:
                raise
            print(f"cannot write {path}, retrying: {error}", file=sys.stderr)
        finally:
            with contextlib.suppress(OSError):
                temporary_path.unlink()
        time.sleep(1)
