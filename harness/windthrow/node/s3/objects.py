"""Stores the S3 objects as files in `layout.OBJECTS`, which any node can access even if the server is down.

The server writes each object here before it responds. An object is one file: a JSON line, then its content. The file
name is a digest, because a key may be too long for a file name, or be both a file and a directory.
"""

from __future__ import annotations

import hashlib
import json
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any, Iterator

from .. import layout
from ..protocol.requests import StoredObject


def ensure_directory(name: str) -> Path:
    path = Path(layout.OBJECTS, name)
    path.mkdir(exist_ok=True)
    return path


def write_atomic(file: Path, *chunks: bytes) -> None:
    temporary_path = ensure_directory("partial") / uuid.uuid4().hex
    with temporary_path.open("wb") as stream:
        stream.writelines(chunks)
    temporary_path.replace(file)


def _get_object_file(path: str) -> Path:
    return ensure_directory("objects") / hashlib.sha256(path.encode("utf-8", "surrogateescape")).hexdigest()


def save_object(path: str, data: bytes, **metadata: Any) -> None:
    """Store `data` as the object `path` (`BUCKET/KEY`), without notifying the server."""
    header = {"written": time.time(), "by_job": False, "headers": {}, **metadata, "path": path, "size": len(data)}
    write_atomic(_get_object_file(path), json.dumps(header).encode(), b"\n", data)


def load_object(path: str) -> tuple[dict[str, Any], bytes]:
    """Return the metadata and content of the object `path`, or raise FileNotFoundError."""
    with _get_object_file(path).open("rb") as stream:
        return json.loads(stream.readline()), stream.read()


def delete_object(path: str) -> None:
    """Delete the object `path`, without notifying the server."""
    _get_object_file(path).unlink(missing_ok=True)


def list_objects() -> list[StoredObject]:
    """Return the objects of all buckets, oldest first."""
    objects = []
    for file in ensure_directory("objects").iterdir():
        with suppress(FileNotFoundError), file.open("rb") as stream:
            metadata = json.loads(stream.readline())
            objects.append(StoredObject(metadata["path"], metadata["size"], metadata["written"], metadata["by_job"]))
    return sorted(objects, key=lambda stored_object: (stored_object.mtime, stored_object.path))


def damage_object(path: str, action: str, offset: int) -> bool:
    """Implement `DamageObject`. The server's next response reflects the damage."""
    try:
        metadata, data = load_object(path)
    except FileNotFoundError:
        return False
    if action == "delete":
        delete_object(path)
    elif offset < len(data):
        suffix = b"" if action == "cut" else bytes([data[offset] ^ 1]) + data[offset + 1 :]
        save_object(path, data[:offset] + suffix, **{key: metadata[key] for key in ("written", "by_job", "headers")})
    else:
        return False
    write_atomic(ensure_directory("changed") / uuid.uuid4().hex, json.dumps(path).encode())
    return True


def pop_changes() -> Iterator[str]:
    """Yield the paths of the objects that were damaged since the previous call."""
    for marker in ensure_directory("changed").iterdir():
        yield json.loads(marker.read_bytes())
        marker.unlink()
