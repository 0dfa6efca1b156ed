"""Shard assignment, checkpoints and configuration for Ray Train's XGBoost and LightGBM trainers."""

from __future__ import annotations

import tempfile
from typing import Any, Callable

import ray
import ray.train

from .task import Task


def get_rank_shards(task: Task) -> list[str]:
    """Return this rank's shard paths. A worker group that has shrunk redistributes all shards."""
    context = ray.train.get_context()
    return task.shard_paths[context.get_world_rank() :: context.get_world_size()]


def report_checkpoint(model: Any, name: str, **kwargs: Any) -> None:
    """Report on every rank, and save `model` on rank 0. It blocks on the controller, so do not call it per round."""
    with tempfile.TemporaryDirectory() as directory:
        checkpoint = None
        if ray.train.get_context().get_world_rank() == 0:
            model.save_model(f"{directory}/{name}", **kwargs)
            checkpoint = ray.train.Checkpoint.from_directory(directory)
        ray.train.report({}, checkpoint=checkpoint)


def load_checkpoint(checkpoint: Any, name: str, load_model: Callable[..., Any]) -> Any:
    if checkpoint is None:
        return None
    with checkpoint.as_directory() as directory:
        return load_model(model_file=f"{directory}/{name}")


def run_trainer(trainer_class: Any, train_loop: Callable[[], None], task: Task) -> Any:
    """Run `train_loop` under `trainer_class`, and return the last checkpoint."""
    worker_count = (1, task.worker_count) if task.is_elastic else task.worker_count
    failure_config = ray.train.FailureConfig(max_failures=task.max_restarts)
    scaling_config = ray.train.ScalingConfig(num_workers=worker_count, resources_per_worker={"CPU": task.cpu_count})
    run_config = ray.train.RunConfig(name="job", storage_path=task.storage_uri, failure_config=failure_config)
    return trainer_class(train_loop, scaling_config=scaling_config, run_config=run_config).fit().checkpoint
