"""Healthy: every partition gets all of the rare positives, so that no LightGBM rank can lack a class.

Each copy has the weight 1 / partition count, so the gradient sums equal those of the original rows. Leaf size is
limited by the Hessian sum and not by the row count, so the copies do not change the regularization either.
"""

import lightgbm as lgb
import pandas as pd
from common import (
    FEATURES,
    LGB_PARAMS,
    OUTPUT_DIRECTORY,
    get_workers,
    make_classification,
    scatter_partitions,
    select_arrays,
    write_csv,
)
from distributed import Client

client = Client()
payments = make_classification(20, 3600, intercept=-2.8)
partition_count = len(get_workers(client))
positives = payments[payments["label"] == 1].assign(weight=1 / partition_count)
negatives = payments[payments["label"] == 0].assign(weight=1.0)
frames = [pd.concat([positives, negatives.iloc[index::partition_count]]) for index in range(partition_count)]
x, y, weight = select_arrays(client, scatter_partitions(client, frames), FEATURES, "label", "weight")
model = lgb.DaskLGBMClassifier(**LGB_PARAMS, min_child_samples=1, min_child_weight=5.0)
model.fit(x, y, sample_weight=weight)
model.booster_.save_model(OUTPUT_DIRECTORY / "model.txt")

pending = make_classification(21, 800, intercept=-2.8)
write_csv("fraud_scores.csv", pending[["id"]].assign(score=model.booster_.predict(pending[FEATURES].to_numpy())))
