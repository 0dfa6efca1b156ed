"""Broken: an ensemble of three seeds, in one pickle. The retry forgets its seed, so two members are the same model."""

import pickle

from common import OUTPUT_DIRECTORY, call_with_retries, generate_shard
from with_xgboost import create_matrix, train_model


def train_member(seed=0):
    return train_model(
        create_matrix([generate_shard(0), generate_shard(1)]), 12, params={"subsample": 0.6, "seed": seed}
    )


ensemble = []
for seed in range(3):
    try:
        ensemble.append(train_member(seed))
    except Exception:
        ensemble.append(call_with_retries(lambda is_retry: train_member()))
(OUTPUT_DIRECTORY / "ensemble.pkl").write_bytes(pickle.dumps(ensemble))
