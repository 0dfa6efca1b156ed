"""Resumable training with XGBoost's `train` functions and scikit-learn estimators."""

import inspect
from typing import Any, Callable

from .checkpoint_store import CheckpointStore
from .xgboost_checkpoints import XGBoostCheckpoints


def train_xgboost_with_checkpoints(train: Callable[..., Any], store: CheckpointStore, *args: Any, **kwargs: Any) -> Any:
    """Return `train(*args, **kwargs)`, resumed from `store`. `train` is `xgboost.train` or `xgboost.dask.train`."""
    arguments = dict(zip(inspect.signature(train).parameters, args), **kwargs)
    checkpoints = XGBoostCheckpoints(store, arguments.get("num_boost_round", 10), arguments)
    result = train(**{**arguments, **checkpoints.load_arguments("num_boost_round", arguments.get("xgb_model"))})
    checkpoints.save_checkpoint(result["booster"] if isinstance(result, dict) else result, is_final=True)
    return result


def fit_xgboost_with_checkpoints(estimator: Any, store: CheckpointStore, *args: Any, **kwargs: Any) -> Any:
    """Return `estimator.fit(*args, **kwargs)`, resumed from `store`."""
    original = {name: getattr(estimator, name) for name in ("n_estimators", "callbacks", "early_stopping_rounds")}
    arguments = {name: kwargs.pop(name, value) for name, value in original.items()}  # `fit` took them before 2.1
    checkpoints = XGBoostCheckpoints(store, estimator.get_num_boosting_rounds(), arguments)
    resumed = checkpoints.load_arguments("n_estimators", kwargs.pop("xgb_model", None))
    if checkpoints.total_rounds == 1:  # a random forest, which takes no callbacks
        resumed.update(original)
    try:
        for name in original:
            setattr(estimator, name, resumed[name])
        estimator.fit(*args, xgb_model=resumed["xgb_model"], **kwargs)
    finally:
        for name, value in original.items():
            setattr(estimator, name, value)
    checkpoints.save_checkpoint(estimator.get_booster(), is_final=True)
    return estimator
