"""Healthy: three classes, with dart and subsampling. A resume draws other samples, and the metric is from 30 rows."""

import numpy as np
import xgboost as xgb
from common import OUTPUT_DIRECTORY, call_with_retries, generate_amounts
from with_xgboost import create_checkpointer, create_matrix, load_checkpoint, train_model

MULTICLASS_PARAMS = {"objective": "multi:softprob", "num_class": 3}
SAMPLING_PARAMS = {"booster": "dart", "rate_drop": 0.2, "subsample": 0.5, "colsample_bytree": 0.5, "seed": 1}
checkpoint = OUTPUT_DIRECTORY / "checkpoint.json"


def generate_classes(seed, row_count=500):
    x, amount = generate_amounts(seed, row_count)
    return x, np.digitize(amount, [-0.6, 0.6])


def fit_model(is_retry):
    initial_model, completed_rounds = load_checkpoint(checkpoint)
    return train_model(
        create_matrix([generate_classes(0), generate_classes(1)]),
        14 - completed_rounds,
        initial_model,
        MULTICLASS_PARAMS | SAMPLING_PARAMS,
        callbacks=[create_checkpointer(checkpoint)],
    )


model = call_with_retries(fit_model)
model.save_model(OUTPUT_DIRECTORY / "model.json")
x, y = generate_classes(9, 30)
print(f"score={np.mean(model.predict(xgb.DMatrix(x)).argmax(axis=1) != y):.4f}")
