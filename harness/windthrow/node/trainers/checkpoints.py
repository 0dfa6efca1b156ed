"""Checkpoints for the Dask and Spark trainers, whose libraries keep none. Each is a model file."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path
from typing import Any, Callable

import pyarrow.fs

from .task import Task


def _locate_checkpoints(task: Task) -> tuple[Any, str]:
    filesystem, root = pyarrow.fs.FileSystem.from_uri(task.storage_uri)
    return filesystem, f"{root}/checkpoints"


def save_checkpoint(task: Task, model: Any, completed_rounds: int, suffix: str) -> None:
    """Save `model` atomically: an upload is atomic, and a local file is renamed."""
    filesystem, directory = _locate_checkpoints(task)
    path = f"{directory}/round-{completed_rounds}{suffix}"
    if isinstance(filesystem, pyarrow.fs.LocalFileSystem):
        filesystem.create_dir(directory)
        temp_path = f"{directory}/partial{suffix}"
        model.save_model(temp_path)
        filesystem.move(temp_path, path)
        return
    with tempfile.NamedTemporaryFile(suffix=suffix) as file:
        model.save_model(file.name)
        with filesystem.open_output_stream(path) as upload:
            upload.write(Path(file.name).read_bytes())


def load_latest(task: Task, load_model: Callable[..., Any]) -> Any:
    """Return the model of the checkpoint with the most rounds, or None."""
    if not task.checkpoint_interval:
        return None
    filesystem, directory = _locate_checkpoints(task)
    files = filesystem.get_file_info(pyarrow.fs.FileSelector(directory, allow_not_found=True))
    files_by_round = {int(match[1]): file for file in files if (match := re.match(r"round-(\d+)\.", file.base_name))}
    if not files_by_round:
        return None
    latest_file = files_by_round[max(files_by_round)]
    print(f"resuming from {latest_file.base_name}")
    with tempfile.TemporaryDirectory() as temp_directory, filesystem.open_input_stream(latest_file.path) as download:
        local_path = Path(temp_directory, latest_file.base_name)
        local_path.write_bytes(download.read())
        return load_model(model_file=str(local_path))
