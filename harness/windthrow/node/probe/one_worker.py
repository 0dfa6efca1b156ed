"""Makes a job train on one rank, for the one-worker check, whatever worker count its code requests.

`layout.ONE_WORKER_ENV` holds the run's number. Each run after the first has other library seeds, so that the runs of a
seeded job measure how much its random numbers matter.
"""

from __future__ import annotations

import os
from typing import Any

from .. import layout
from . import adopt
from .wrapping import make_hook

_RUN_NUMBER = int(os.environ[layout.ONE_WORKER_ENV])
_SEED_ALIASES = ("random_state", "random_seed")


def _override_count(config: Any, name: str) -> None:
    if getattr(config, name) not in (None, 0, 1):
        adopt.report_call(f"{type(config).__name__}({name}=…)", "workers")
        setattr(config, name, 1)


def _init_scaling_config(post_init: Any, config: Any) -> None:
    _override_count(config, "num_workers")
    post_init(config)


def _init_ray_params(init: Any, params: Any, *args: Any, **kwargs: Any) -> None:
    init(params, *args, **kwargs)
    _override_count(params, "num_actors")


def _init_ray_matrix(init: Any, matrix: Any, *args: Any, **kwargs: Any) -> None:
    init(matrix, *args, **({**kwargs, "num_actors": 1} if kwargs.get("num_actors") else kwargs))


def _fit_on_spark(fit: Any, estimator: Any, dataset: Any) -> Any:
    if estimator.getOrDefault("num_workers") > 1:
        adopt.report_call(f"{type(estimator).__name__}(num_workers=…)", "workers")
        estimator.set(estimator.num_workers, 1)
    return fit(estimator, dataset)


def _wait_for_one_worker(wait_for_workers: Any, client: Any, n_workers: int = 0, *args: Any, **kwargs: Any) -> Any:
    if n_workers > 1:
        adopt.report_call("wait_for_workers(…)", "workers")
    return wait_for_workers(client, min(n_workers, 1), *args, **kwargs)


def _init_nanny(init: Any, nanny: Any, *args: Any, **kwargs: Any) -> None:
    """Keep the run's hash seed, which Dask replaces by a constant in its workers."""
    init(nanny, *args, **kwargs)
    getattr(nanny, "pre_spawn_env", {}).pop("PYTHONHASHSEED", None)


def _train_with_other_seed(train: Any, params: Any, *args: Any, **kwargs: Any) -> Any:
    if _RUN_NUMBER > 1 and isinstance(params, dict):
        params = {**{name: value for name, value in params.items() if name not in _SEED_ALIASES}, "seed": _RUN_NUMBER}
    return train(params, *args, **kwargs)


HOOKS = {
    # Ray Train V2's `ScalingConfig` is a subclass of this one.
    "ray.air.config": make_hook("ScalingConfig", __post_init__=_init_scaling_config),
    **dict.fromkeys(("xgboost_ray.main", "lightgbm_ray.main"), make_hook("RayParams", __init__=_init_ray_params)),
    "xgboost_ray.matrix": make_hook("RayDMatrix", __init__=_init_ray_matrix),
    "xgboost.spark.core": make_hook("_SparkXGBEstimator", _fit=_fit_on_spark),
    "distributed.client": make_hook("Client", wait_for_workers=_wait_for_one_worker),
    "distributed.nanny": make_hook("Nanny", __init__=_init_nanny),
    **dict.fromkeys(("xgboost.training", "lightgbm.engine"), make_hook("", train=_train_with_other_seed)),
}
