"""Bounded retries for storage errors in Ray Train's controller, which `FailureConfig` does not cover."""

import contextlib
import json
import time
import traceback
from typing import Any

import pyarrow.fs


def fit_with_storage_retries(trainer: Any, max_retries: int = 3, delay: float = 10) -> Any:
    """Return `trainer.fit()`. Call it again, after `delay` seconds, if the controller failed with an OSError."""
    for _ in range(max_retries):
        try:
            return trainer.fit()
        except Exception as error:
            if not isinstance(getattr(error, "controller_failure", None), OSError):
                raise
            traceback.print_exc()
        time.sleep(delay)
        with contextlib.suppress(OSError):
            delete_truncated_snapshot(trainer.run_config)
    return trainer.fit()


def delete_truncated_snapshot(run_config: Any) -> None:
    """The controller overwrites its list of checkpoints in place, and cannot start from a truncated one."""
    filesystem, root = run_config.storage_filesystem, run_config.storage_path
    if filesystem is None:
        filesystem, root = pyarrow.fs.FileSystem.from_uri(root)
    path = f"{root}/{run_config.name}/checkpoint_manager_snapshot.json"
    with filesystem.open_input_stream(path) as stream:
        content = stream.read()
    try:
        json.loads(content)
    except ValueError:
        filesystem.delete_file(path)
