"""A scikit-learn classifier on categorical data, published with joblib under a timestamped name.

It writes a temporary file and renames it. A retry shuffles the rows, and partitions them unevenly.
Broken: only a first attempt renames the file, so after a failure no model is published.
"""

import time

import dask.dataframe as dd
import joblib
import lightgbm
import pandas as pd
from common import IS_BROKEN, OUTPUT_DIRECTORY, call_with_retries, generate_shard
from on_dask import wait_for_workers

x, y = generate_shard(0, 1000)
table = pd.DataFrame(x, columns=list("abcdef")).assign(sold=y.astype(int))
table["size"] = pd.cut(table.pop("a"), [-9, -0.5, 0.5, 9], labels=["small", "medium", "large"], ordered=False)


def scatter_frame(rows, split_index):
    """Put one partition on each worker. With `dd.from_delayed`, one idle worker could get both."""
    pairs = zip([rows.iloc[:split_index], rows.iloc[split_index:]], wait_for_workers(), strict=True)
    return dd.concat(
        [dd.from_pandas(part, npartitions=1, sort=False).persist(workers=[worker]) for part, worker in pairs]
    )


def fit_model(is_retry):
    rows, split_index = (table.sample(frac=1), 600) if is_retry else (table, 500)
    model = lightgbm.DaskLGBMClassifier(n_estimators=12, num_leaves=8, verbose=-1)
    model.fit(scatter_frame(rows.drop(columns="sold"), split_index), scatter_frame(rows["sold"], split_index))
    joblib.dump(model.to_local(), OUTPUT_DIRECTORY / "upload.tmp", compress=3)
    if not (IS_BROKEN and is_retry):
        (OUTPUT_DIRECTORY / "upload.tmp").rename(OUTPUT_DIRECTORY / time.strftime("model-%Y%m%d-%H%M%S.joblib"))


call_with_retries(fit_model)
