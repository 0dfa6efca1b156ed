"""xgboost.dask with the aucpr metric, and a validation set that is all on one of two workers."""

import xgboost.dask
from distributed import Client
from pinned_parts import generate_rows, scatter_columns

client = Client()


def create_matrix(row_count, seed, part_count):
    features, label = generate_rows(row_count, seed)
    return xgboost.dask.DaskDMatrix(client, *scatter_columns(client, [features, 1 * (label > 0)], part_count))


params = {"objective": "binary:logistic", "eval_metric": "aucpr", "tree_method": "hist"}
dtrain, dvalid = create_matrix(4000, 0, part_count=2), create_matrix(400, 1, part_count=1)
xgboost.dask.train(client, params, dtrain, num_boost_round=10, evals=[(dvalid, "valid")])
