"""Checkpoints that Ray Train keeps."""

import contextlib
import pathlib
import tempfile
from typing import Dict, Iterator

import ray.train

from .checkpoint_store import CheckpointStore


class RayTrainCheckpoints(CheckpointStore):
    """Reports only when it saves, since a report can block for 2 seconds. The last one holds the finished model."""

    def is_writer(self, is_first_rank: bool) -> bool:
        return bool(ray.train.get_context().get_world_rank() == 0)

    def iterate_newest_first(self) -> Iterator[pathlib.Path]:
        if hasattr(ray.train, "get_all_reported_checkpoints"):
            checkpoints = [reported.checkpoint for reported in ray.train.get_all_reported_checkpoints()]
        else:  # Ray Train V1 exposes only the newest
            checkpoints = list(filter(None, [ray.train.get_checkpoint()]))
        for checkpoint in reversed(checkpoints):
            with contextlib.suppress(FileNotFoundError), checkpoint.as_directory() as directory:
                yield pathlib.Path(directory)

    def write_files(self, files: Dict[str, bytes], metrics: Dict[str, float]) -> None:
        with tempfile.TemporaryDirectory() as directory:
            for name, content in files.items():
                pathlib.Path(directory, name).write_bytes(content)
            ray.train.report(metrics, checkpoint=ray.train.Checkpoint.from_directory(directory) if files else None)
