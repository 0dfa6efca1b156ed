"""Arguments that xgboost_ray and lightgbm_ray have in common."""

from __future__ import annotations

import sys
from typing import Any

from xgboost_ray import RayDMatrix, RayFileType

from .task import GROUP, LABEL, Task


def _create_matrix(task: Task, paths: list[str]) -> RayDMatrix:
    """With as many files as actors, each actor reads one."""
    ranking_kwargs = {"qid": GROUP} if task.kind == "ranking" else {}
    return RayDMatrix(paths, label=LABEL, filetype=RayFileType.PARQUET, **ranking_kwargs)


def build_data_kwargs(task: Task) -> dict[str, Any]:
    evals = [(_create_matrix(task, task.holdout_paths), "hold_out")] if task.stopping_rounds else []
    return {"dtrain": _create_matrix(task, task.shard_paths), "evals": evals, "num_boost_round": task.rounds}


def build_ray_params(task: Task) -> dict[str, Any]:
    return {
        "num_actors": task.worker_count,
        "cpus_per_actor": task.cpu_count,  # all of a worker's CPUs, so each actor has its own node
        "max_actor_restarts": task.max_restarts,
        # The wrappers divide by this, and cannot disable checkpoints.
        "checkpoint_frequency": task.checkpoint_interval or sys.maxsize,
    }
