"""xgboost.dask on rows with a single missing value, which is on the second worker."""

import numpy as np
import xgboost.dask
from distributed import Client
from pinned_parts import generate_rows, scatter_columns

get_default_args = xgboost.dask._get_rabit_args


async def get_short_timeout_args(*args):
    """XGBoost 1.7 waits 30 minutes for a peer, and xgboost.dask has no setting for that."""
    return {**await get_default_args(*args), "rabit_timeout_sec": 10}


xgboost.dask._get_rabit_args = get_short_timeout_args
client = Client()
features, label = generate_rows(4000)
features[-1, 2] = np.nan
xgboost.dask.DaskXGBClassifier(tree_method="hist", n_estimators=10).fit(
    *scatter_columns(client, [features, 1 * (label > 0)])
)
