"""Broken: the first attempt pops the rows' weights from the options, so the retry trains without them."""

from common import OUTPUT_DIRECTORY, call_with_retries, generate_shard
from on_dask import scatter_array, scatter_shards
from xgboost.dask import DaskXGBClassifier

shards = [generate_shard(0), generate_shard(1)]
options = {"n_estimators": 12, "max_depth": 3, "weights": [1 + 2 * y for _, y in shards]}


def fit_model(is_retry):
    weights = options.pop("weights", None)
    return DaskXGBClassifier(**options).fit(*scatter_shards(shards), sample_weight=weights and scatter_array(weights))


call_with_retries(fit_model).save_model(OUTPUT_DIRECTORY / "model.json")
