"""xgboost.dask with a scikit-learn metric. The argument is the number of workers that hold validation rows."""

import sys

import xgboost.dask
from distributed import Client
from pinned_parts import generate_rows, scatter_columns
from sklearn.metrics import median_absolute_error


def compute_median_error(predictions, matrix):
    return "median_error", median_absolute_error(matrix.get_label(), predictions)


client = Client()
dtrain = xgboost.dask.DaskDMatrix(client, *scatter_columns(client, generate_rows(4000)))
dvalid = xgboost.dask.DaskDMatrix(
    client, *scatter_columns(client, generate_rows(400, seed=1), part_count=int(sys.argv[1]))
)
xgboost.dask.train(client, {}, dtrain, 10, evals=[(dvalid, "valid")], custom_metric=compute_median_error)
