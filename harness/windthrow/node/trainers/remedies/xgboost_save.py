"""An atomic, checked replacement for XGBoost's `save_model`."""

import json
import pathlib
import tempfile
from typing import Any

import xgboost

from .atomic_write import write_atomically


def save_xgboost_model(model: Any, path: Any) -> None:
    """Save a Booster or a scikit-learn estimator in the format that `model.save_model(path)` would use."""
    if not isinstance(model, xgboost.Booster):
        # Only `save_model` adds an estimator's metadata. If it truncates this copy, `json.loads` raises.
        with tempfile.TemporaryDirectory() as directory:
            json_path = pathlib.Path(directory, "model.json")
            model.save_model(json_path)
            attributes = json.loads(json_path.read_bytes())["learner"]["attributes"]
        model = model.get_booster().copy()
        model.set_attr(**attributes)
    extension = pathlib.Path(path).suffix[1:].lower()
    write_atomically(path, model.save_raw(extension) if extension in ("json", "ubj") else model.save_raw())
