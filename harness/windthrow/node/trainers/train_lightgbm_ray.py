"""Trains with lightgbm_ray."""

import lightgbm_ray
import ray

from . import with_lightgbm, wrappers
from .task import Task


def main() -> None:
    task = Task()
    ray.init()
    model = lightgbm_ray.train(
        with_lightgbm.build_params(task),
        **wrappers.build_data_kwargs(task),
        ray_params=lightgbm_ray.RayParams(**wrappers.build_ray_params(task)),
        init_model=with_lightgbm.train_warm_model(task),
        callbacks=with_lightgbm.create_callbacks(task),
    )
    task.print_holdout_metric(model.booster_.predict)


if __name__ == "__main__":
    main()
