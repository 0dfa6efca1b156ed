"""Corrupts a stored file, such as the newest checkpoint."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from windthrow.cluster import storage
from windthrow.cluster.globs import StoredGlob, check_store
from windthrow.cluster.plan import ClusterSpec
from windthrow.faults.base import EvidenceCheck, Fault, FaultContext, FaultMissedError


class Corrupt(Fault):
    """Corrupts a file in the shared directory, or an object in a bucket. Evidence: the bytes changed."""

    kind: Literal["corrupt"]
    path: StoredGlob
    """A glob in the shared directory, or after `$WINDTHROW_BUCKET/` or `s3://NAME/`. Selects the newest match."""
    how: Literal["truncate", "empty", "flip", "delete"] = "truncate"
    """Keeps the first half, keeps no bytes, inverts one bit in the middle, or removes the file."""

    miss_reason = "no bytes changed"

    def check_cluster(self, cluster_spec: ClusterSpec) -> None:
        check_store(self.path, cluster_spec.service_names, "path")

    def format_target(self) -> str:
        return f"{self.path} ({self.how})"

    @contextmanager
    def inject(self, context: FaultContext) -> Iterator[EvidenceCheck]:
        store, glob = storage.resolve_glob(self.path, context.cluster)
        files = store.list_files()
        matches = storage.find_matches(files, glob)
        if not matches:
            raise FaultMissedError(storage.describe_no_match(store, files, glob))
        file = matches[0]
        action, offset, description = self._plan_corruption(file.size)
        if not store.damage_file(file.path, action, offset):
            state = "was concurrently removed or truncated by the job" if file.size else "was empty already"
            raise FaultMissedError(f"the newest match, {file.path}, {state}")
        yield lambda: f"{file.path} in {store.name} {description}"

    def _plan_corruption(self, size: int) -> tuple[storage.Damage, int, str]:
        if self.how == "delete":
            return "delete", 0, f"({size} bytes) was deleted"
        if self.how == "flip":
            return "flip", size // 2, f"had one bit inverted, in byte {size // 2} of {size}"
        new_size = size // 2 if self.how == "truncate" else 0
        return "cut", new_size, f"was cut from {size} bytes to {new_size}"
