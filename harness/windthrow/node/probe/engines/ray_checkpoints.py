"""Reports when a rank submits a checkpoint, and when the process that would restart the job receives it.

A failure between the two loses the checkpoint: xgboost_ray's driver and Ray Train's controller only poll for it.
"""

from __future__ import annotations

import functools
import os
import threading
from typing import Any, Callable

from ...protocol.reports import Checkpoint
from ..connection import send_report
from ..wrapping import make_hook

_thread_state = threading.local()


def _format_checkpoint_id(checkpoint: Any) -> str:
    return f"{checkpoint.iteration} {len(checkpoint.value)}"


def _put_queue(put: Any, session: Any, item: Any) -> Any:
    if type(item).__name__ == "_Checkpoint":
        send_report(Checkpoint(_format_checkpoint_id(item), is_received=False))
    return put(session, item)


def _handle_queue(handle: Any, queue: Any, checkpoint: Any, *args: Any, **kwargs: Any) -> Any:
    previous_value = checkpoint.value
    result = handle(queue, checkpoint, *args, **kwargs)
    if checkpoint.value is not previous_value:
        send_report(Checkpoint(_format_checkpoint_id(checkpoint), is_received=True))
    return result


def _persist_checkpoint(persist: Any, *args: Any, **kwargs: Any) -> Any:
    checkpoint = persist(*args, **kwargs)
    send_report(Checkpoint(str(checkpoint.path), is_received=False))
    return checkpoint


def _track_report(report: Any, context: Any, *args: Any, **kwargs: Any) -> Any:
    _thread_state.checkpoint = (args[1] if len(args) > 1 else kwargs.get("checkpoint")) is not None
    return report(context, *args, **kwargs)


def _sync_name(sync: Any, *args: Any, **kwargs: Any) -> Any:
    """Report the checkpoint before its upload, which may continue in the background."""
    name = sync(*args, **kwargs)
    if getattr(_thread_state, "checkpoint", False):
        send_report(Checkpoint(os.path.basename(str(name).rstrip("/")), is_received=False))
    return name


def _register_checkpoint(get_name: Callable[[str], str], register: Any, manager: Any, *args: Any, **kwargs: Any) -> Any:
    result = register(manager, *args, **kwargs)
    path = getattr(getattr([*args, *kwargs.values()][0], "checkpoint", None), "path", "")
    send_report(Checkpoint(get_name(str(path)), is_received=True))
    return result


_V2 = "ray.train.v2._internal.execution"
HOOKS = {
    "xgboost_ray.session": make_hook("RayXGBoostSession", put_queue=_put_queue),
    "xgboost_ray.main": make_hook("", _handle_queue=_handle_queue),
    "ray.train._internal.storage": make_hook("StorageContext", persist_current_checkpoint=_persist_checkpoint),
    "ray.train._internal.checkpoint_manager": make_hook(
        "_CheckpointManager", register_checkpoint=functools.partial(_register_checkpoint, str)
    ),
    f"{_V2}.context": make_hook(
        "TrainContext", report=_track_report, _sync_checkpoint_dir_name_across_ranks=_sync_name
    ),
    f"{_V2}.checkpoint.checkpoint_manager": make_hook(
        "CheckpointManager", register_checkpoint=functools.partial(_register_checkpoint, os.path.basename)
    ),
}
