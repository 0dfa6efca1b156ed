"""Stores of files that outlive a node. Faults select files by a glob relative to the store's root."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from windthrow.cluster.cluster import Cluster
from windthrow.cluster.globs import S3_SCHEME
from windthrow.node.protocol.requests import DamageObject, DamageSharedFile, ListObjects, ListSharedFiles, StoredFile

Damage = Literal["cut", "flip", "delete"]
_MAX_LISTED_FILES = 8


@dataclass(frozen=True)
class Store:
    cluster: Cluster
    bucket: str | None
    """None for the shared directory."""

    @property
    def name(self) -> str:
        return f"{S3_SCHEME}{self.bucket}" if self.bucket else "the shared directory"

    def list_files(self) -> list[StoredFile]:
        """List the files, except a bucket's directory markers (keys that end in a slash)."""
        if not self.bucket:
            return self.cluster.call_any(ListSharedFiles())
        prefix = f"{self.bucket}/"
        objects = self.cluster.call_any(ListObjects())
        files = [file for file in objects if file.path.startswith(prefix) and file.path[-1] != "/"]
        return [StoredFile(file.path.removeprefix(prefix), file.size, file.mtime) for file in files]

    def damage_file(self, path: str, action: Damage, offset: int) -> bool:
        if self.bucket:
            return self.cluster.call_any(DamageObject(f"{self.bucket}/{path}", action, offset))
        return self.cluster.call_any(DamageSharedFile(path, action, offset))


def resolve_glob(glob: str, cluster: Cluster) -> tuple[Store, str]:
    """Return the store that `glob` refers to, and `glob` relative to that store's root."""
    if glob.startswith(S3_SCHEME):
        bucket, _, key_glob = glob.removeprefix(S3_SCHEME).partition("/")
        return Store(cluster, bucket), key_glob
    return Store(cluster, None), glob


def find_matches(files: Sequence[StoredFile], glob: str) -> list[StoredFile]:
    """Return the `files` that match `glob`, newest first."""
    matches = [file for file in files if PurePosixPath(file.path).full_match(glob)]
    return sorted(matches, key=_get_sort_key, reverse=True)


def describe_no_match(store: Store, files: Sequence[StoredFile], glob: str) -> str:
    paths = [file.path for file in sorted(files, key=_get_sort_key, reverse=True)]
    suffix = f" and {len(paths) - _MAX_LISTED_FILES} more" if len(paths) > _MAX_LISTED_FILES else ""
    contents = f"has, newest first: {', '.join(paths[:_MAX_LISTED_FILES])}{suffix}" if paths else "is empty"
    return f"no file matches {glob!r}; {store.name} {contents}"


def _get_sort_key(file: StoredFile) -> tuple[float, str]:
    """Order by modification time, which is coarse. Ties use natural order: `model-10` is newer than `model-9`."""
    return file.mtime, re.sub(r"\d+", lambda match: match[0].zfill(20), file.path)
