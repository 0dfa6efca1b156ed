"""The parameters with which Ray Train's workers train one LightGBM model together."""

from typing import Any, Dict

import ray.train.lightgbm


def add_data_parallel_params(params: Dict[str, Any]) -> Dict[str, Any]:
    # Without `pre_partition`, LightGBM splits a worker's shard again when it reads that from a file.
    return {**params, "tree_learner": "data", "pre_partition": True, **ray.train.lightgbm.get_network_params()}
