"""Resumable training with xgboost.spark."""

from typing import Any

from .checkpoint_store import CheckpointStore
from .xgboost_checkpoints import XGBoostCheckpoints


def fit_spark_with_checkpoints(estimator: Any, store: CheckpointStore, dataset: Any) -> Any:
    """Return `estimator.fit(dataset)`, resumed from `store`."""
    names = ("n_estimators", "callbacks", "early_stopping_rounds", "xgb_model")
    original = {name: estimator.getOrDefault(name) if estimator.isDefined(name) else None for name in names}
    checkpoints = XGBoostCheckpoints(store, original["n_estimators"] or 100, original)
    resumed = checkpoints.load_arguments("n_estimators", original["xgb_model"])
    model = estimator.fit(dataset, {estimator.getParam(name): value for name, value in resumed.items()})
    for name, value in original.items():  # a saved model would otherwise include the callback and the checkpoint
        if estimator.isSet(name):
            model.set(model.getParam(name), value)
        else:
            model.clear(model.getParam(name))
    checkpoints.save_checkpoint(model.get_booster(), is_final=True)
    return model
