"""Concurrent Tune trials, each with its own collective. A stopper ends one of them early."""

import numpy as np
import xgboost_ray
from ray import tune
from xgboost_ray.tune import TuneReportCheckpointCallback

ray_params = xgboost_ray.RayParams(num_actors=2, cpus_per_actor=1, max_actor_restarts=1)


def run_trial(config):
    x = np.random.RandomState(0).normal(size=(2000, 6))
    matrix = xgboost_ray.RayDMatrix(x, x[:, 0] + np.sin(x[:, 1]))
    rounds = 100_000 if config["max_depth"] == 1 else 20
    callbacks = [TuneReportCheckpointCallback(frequency=0)]
    xgboost_ray.train(
        config,
        matrix,
        rounds,
        evals=[(matrix, "train")],
        callbacks=callbacks,
        ray_params=ray_params,
        verbose_eval=False,
    )


results = tune.run(
    run_trial,
    config={"max_depth": tune.grid_search([3, 4, 1])},
    resources_per_trial=ray_params.get_tune_resources(),
    stop=lambda _, result: result["config"]["max_depth"] == 1 and result["training_iteration"] >= 5,
    max_concurrent_trials=2,
)
print(f"rmse={results.results_df['train-rmse'].min()}")
