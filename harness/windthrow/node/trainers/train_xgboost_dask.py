"""Trains with xgboost.dask."""

from __future__ import annotations

from typing import Any

import xgboost.dask
from distributed import Client

from . import on_dask, with_xgboost
from .remedies.retries import call_with_retries
from .task import Task


def main() -> None:
    task, client = Task(), Client()
    warm_model = with_xgboost.train_warm_model(task, keep_names=False)

    def load_matrix(paths: list[str]) -> Any:
        data = on_dask.load_arrays(client, task, paths)
        return xgboost.dask.DaskDMatrix(client, data.features, data.label, qid=data.query)

    def fit_model() -> Any:
        initial_model, rounds = with_xgboost.load_start_state(task, warm_model)
        return xgboost.dask.train(
            client,
            with_xgboost.build_params(task),
            load_matrix(task.shard_paths),
            rounds,
            evals=[(load_matrix(task.holdout_paths), "hold_out")] if task.stopping_rounds else None,
            early_stopping_rounds=task.stopping_rounds,
            xgb_model=initial_model,
            verbose_eval=False,
            **with_xgboost.build_callback_kwargs(task),
        )

    with_xgboost.print_metric(task, call_with_retries(fit_model, task.max_restarts)["booster"])


if __name__ == "__main__":
    main()
