"""Resumable training with `lightgbm.train` and LightGBM's scikit-learn estimators."""

import inspect
import re
import warnings
from typing import Any, Dict, Tuple

import lightgbm

from .checkpoint_store import CheckpointStore
from .lightgbm_checkpoints import LightGBMCheckpoints, is_stopping_alias


def load_lightgbm_checkpoint(
    store: CheckpointStore, params: Dict[str, Any], kwargs: Dict[str, Any], is_data_resumable: bool
) -> Tuple[LightGBMCheckpoints, Dict[str, Any], Dict[str, Any]]:
    """Return the checkpoint callback, the entries of `params` to override, and the resumed `kwargs`."""
    boosting = {str(params.get(name)).lower() for name in ("boosting", "boosting_type", "boost")}
    is_resumable = is_data_resumable and not boosting & {"dart", "rf", "random_forest"}
    if not is_resumable:
        warnings.warn(
            "a restart will train from round 0: LightGBM cannot resume dart or rf, a Dataset with an init_score, "
            "or one whose raw data is not in memory",
            stacklevel=3,
        )
    pattern = "num_(iteration|tree|round|boost_round)s?|n_iter|nrounds|max_iter|n_estimators"
    aliases = [name for name, value in params.items() if re.fullmatch(pattern, name) and value is not None]
    aliases.sort(key=lambda name: (name != "num_iterations", name == "n_estimators"))  # LightGBM's precedence
    total_rounds = int(params[aliases[0]] if aliases else kwargs.get("num_boost_round", 100))
    checkpoints = LightGBMCheckpoints(store, total_rounds, is_resumable)
    resumed = {name: value for name, value in kwargs.items() if not is_stopping_alias(name)}
    resumed.update(checkpoints.load_arguments(params, kwargs))
    overrides: Dict[str, Any] = dict.fromkeys(filter(is_stopping_alias, params))
    overrides.update(dict.fromkeys(aliases or ["num_iterations"], total_rounds - len(checkpoints.history)))
    return checkpoints, overrides, resumed


def train_lightgbm_with_checkpoints(store: CheckpointStore, *args: Any, **kwargs: Any) -> Any:
    """Return `lightgbm.train(*args, **kwargs)`, resumed from `store`."""
    kwargs = dict(zip(inspect.signature(lightgbm.train).parameters, args), **kwargs)
    params, valid_sets = kwargs.pop("params"), kwargs.get("valid_sets") or []
    datasets = [kwargs["train_set"], *([valid_sets] if isinstance(valid_sets, lightgbm.Dataset) else valid_sets)]
    is_data_resumable = all(hasattr(dataset.data, "shape") and dataset.init_score is None for dataset in datasets)
    checkpoints, overrides, kwargs = load_lightgbm_checkpoint(store, params, kwargs, is_data_resumable)
    kwargs.pop("num_boost_round", None)
    booster = lightgbm.train({**params, **overrides}, **kwargs)
    checkpoints.save_checkpoint(booster, params, is_final=True)
    return booster


def fit_lightgbm_with_checkpoints(estimator: Any, store: CheckpointStore, *args: Any, **kwargs: Any) -> Any:
    """Return `estimator.fit(*args, **kwargs)`, resumed from `store`."""
    params = estimator.get_params()
    init_score = dict(zip(inspect.signature(estimator.fit).parameters, args), **kwargs).get("init_score")
    checkpoints, overrides, kwargs = load_lightgbm_checkpoint(store, params, kwargs, init_score is None)
    resumed_history = list(checkpoints.history)
    try:
        estimator.set_params(**overrides).fit(*args, **kwargs)
    finally:
        estimator.set_params(**{name: params[name] for name in overrides})
    for results in reversed(resumed_history):
        for dataset, metric, value in results:
            (estimator.evals_result_ or {}).get(dataset, {}).get(metric, []).insert(0, value)
    checkpoints.save_checkpoint(estimator.booster_, {}, is_final=True)
    return estimator
