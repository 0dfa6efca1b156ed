"""xgboost.dask on two partitions. With `apart`, the labels are split at a different row than the features."""

import sys

import pandas as pd
import xgboost.dask
from distributed import Client
from pinned_parts import generate_rows, scatter_parts

client = Client()
features, label = generate_rows(4000)
table = pd.DataFrame(features, columns=list("abcd")).assign(label=label)
frame = scatter_parts(client, [table[:3000], table[3000:]])
labels = (
    scatter_parts(client, [table["label"][:2000], table["label"][2000:]]) if sys.argv[1] == "apart" else frame["label"]
)
matrix = xgboost.dask.DaskDMatrix(client, frame[list("abcd")], labels)
xgboost.dask.train(client, {"tree_method": "hist"}, matrix, 10)
