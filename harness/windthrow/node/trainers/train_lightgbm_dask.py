"""Trains with lightgbm.dask."""

from __future__ import annotations

from typing import Any

import lightgbm
from distributed import Client, get_worker

from . import checkpoints, on_dask, with_lightgbm
from .remedies.retries import call_with_retries
from .task import Task

_ESTIMATORS = {"regression": lightgbm.DaskLGBMRegressor, "ranking": lightgbm.DaskLGBMRanker}


def create_checkpoint_callbacks(task: Task, client: Client) -> list[Any]:
    """LightGBM does not pass a callback its rank, so the worker with the lowest address saves the checkpoints."""
    writer_address = min(client.nthreads())

    def save_checkpoint(env: Any) -> None:
        if task.is_checkpoint_due(env.iteration + 1) and get_worker().address == writer_address:
            checkpoints.save_checkpoint(task, env.model, env.iteration + 1, ".txt")

    return [save_checkpoint] if task.checkpoint_interval else []


def main() -> None:
    task, client = Task(), Client()
    estimator_class = _ESTIMATORS.get(task.kind, lightgbm.DaskLGBMClassifier)
    warm_model = with_lightgbm.train_warm_model(task)

    def fit_model() -> Any:
        data = on_dask.load_arrays(client, task, task.shard_paths)
        options = {"group": data.group_sizes} if task.kind == "ranking" else {}
        if task.stopping_rounds:
            holdout = on_dask.load_arrays(client, task, task.holdout_paths)
            options["eval_set"] = [(holdout.features, holdout.label)]
            options.update({"eval_group": [holdout.group_sizes]} if task.kind == "ranking" else {})
        checkpoint = checkpoints.load_latest(task, lightgbm.Booster)
        rounds = task.warm_start + task.rounds - checkpoint.current_iteration() if checkpoint else task.rounds
        model = estimator_class(client=client, **{**with_lightgbm.build_params(task), "n_estimators": rounds})
        callbacks = [*create_checkpoint_callbacks(task, client), *with_lightgbm.create_callbacks(task)]
        return model.fit(data.features, data.label, init_model=checkpoint or warm_model, callbacks=callbacks, **options)

    task.print_holdout_metric(call_with_retries(fit_model, task.max_restarts).booster_.predict)


if __name__ == "__main__":
    main()
