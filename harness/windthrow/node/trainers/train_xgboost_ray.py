"""Trains with xgboost_ray."""

import ray
import xgboost_ray

from . import with_xgboost, wrappers
from .task import Task


def main() -> None:
    task = Task()
    ray.init()
    elastic_params = {"elastic_training": True, "max_failed_actors": task.worker_count - 1} if task.is_elastic else {}
    options: dict[str, object] = {
        "xgb_model": with_xgboost.train_warm_model(task),
        "early_stopping_rounds": task.stopping_rounds,
        "callbacks": with_xgboost.create_watchdogs(task) or None,
    }
    model = xgboost_ray.train(
        with_xgboost.build_params(task),
        **wrappers.build_data_kwargs(task),
        ray_params=xgboost_ray.RayParams(**wrappers.build_ray_params(task), **elastic_params),
        # With XGBoost 1.5, xgboost_ray 0.1.4 rejects these keywords, even as None.
        **{name: value for name, value in options.items() if value is not None},
    )
    with_xgboost.print_metric(task, model)


if __name__ == "__main__":
    main()
