"""A lightgbm.dask ranker on 100 queries of 20 documents, in four partitions that cut no query."""

import sys

import dask.dataframe
import lightgbm
import numpy as np
import pandas as pd
from distributed import Client
from shards import generate_rows


def compute_group_sizes(table):
    return table.groupby("query").size()


client = Client()
features, value = generate_rows(0, 2000)
table = pd.DataFrame(features, columns=list("abcd"))
table = table.assign(query=np.arange(2000) // 20, relevance=np.digitize(value, [0, 1]))
table = dask.dataframe.from_pandas(table, chunksize=500)
group = compute_group_sizes(table) if sys.argv[1] == "overall" else table.map_partitions(compute_group_sizes)
lightgbm.DaskLGBMRanker(n_estimators=5).fit(table[list("abcd")], table["relevance"], group=group)
