"""Waits for the checkpoint or file that a fault's `once` names."""

import threading
import time
from functools import partial

from windthrow.cluster import storage
from windthrow.faults.base import FaultContext, FaultMissedError, Process
from windthrow.faults.triggers.at import Once, Written
from windthrow.node.protocol.requests import ListCheckpoints, ListFilesBeingWritten

WAIT_TIMEOUT = 120
_POLL_INTERVAL = 0.1


def wait_until(once: Once, context: FaultContext, job_ended: threading.Event) -> None:
    """Block until `once` holds. Raise FaultMissedError if it cannot, or after `WAIT_TIMEOUT`."""
    poll_condition = partial(_poll_file, once.file) if isinstance(once, Written) else _poll_checkpoint
    deadline = time.monotonic() + WAIT_TIMEOUT
    while reason := poll_condition(context):
        if job_ended.wait(_POLL_INTERVAL):
            raise FaultMissedError(f"when the job ended, {reason}")
        if time.monotonic() > deadline:
            raise FaultMissedError(f"after {WAIT_TIMEOUT}s, {reason}")


def _poll_checkpoint(context: FaultContext) -> str | None:
    """Return why the last checkpoint is pending, or None. The ranks are held, so they produce no newer one."""
    reports = [(node, item) for node, items in context.cluster.call_all(ListCheckpoints()).items() for item in items]
    ranks = context.ranks.values()
    pending = [item for node, item in reports if not item.is_received and Process(node, item.pid) in ranks]
    if not pending:
        raise FaultMissedError(
            "no rank had handed a checkpoint to Ray Train, xgboost_ray or lightgbm_ray; use a later `round`, "
            "or name a file of the job's own with `once: {file: GLOB}`"
        )
    latest = max(pending, key=lambda checkpoint: checkpoint.t)
    # A name can come again in a later training.
    is_received = any(item.is_received and item.name == latest.name and item.t >= latest.t for _, item in reports)
    return None if is_received else "the ranks' last checkpoint had not reached the process that restarts them"


def _poll_file(glob: str, context: FaultContext) -> str | None:
    store, glob = storage.resolve_glob(glob, context.cluster)
    files = store.list_files()
    matches = storage.find_matches(files, glob)
    if not matches:
        return storage.describe_no_match(store, files, glob)
    open_files = {path for paths in context.cluster.call_all(ListFilesBeingWritten()).values() for path in paths}
    if open_matches := [file for file in matches if file.path in open_files and not store.bucket]:
        return f"{open_matches[0].path} was still open for writing"
    if not any(file.size for file in matches):
        return f"{matches[0].path} was empty"
    # A writer may have started or finished while the nodes were queried.
    return None if storage.find_matches(store.list_files(), glob) == matches else f"{glob} was still changing"
