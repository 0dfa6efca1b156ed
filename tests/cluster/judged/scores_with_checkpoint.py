"""Broken: after a resume it saves the finished model, but scores its customers with the checkpoint that it loaded."""

import numpy as np
from common import OUTPUT_DIRECTORY, call_with_retries, generate_shard
from with_xgboost import create_checkpointer, create_matrix, load_checkpoint, train_model

checkpoint = OUTPUT_DIRECTORY / "checkpoint.json"
shards = [generate_shard(0), generate_shard(1)]
try:
    model = train_model(create_matrix(shards), 14, callbacks=[create_checkpointer(checkpoint)])
    model.save_model(OUTPUT_DIRECTORY / "model.json")
except Exception:
    model, completed_rounds = load_checkpoint(checkpoint)
    call_with_retries(lambda is_retry: train_model(create_matrix(shards), 14 - completed_rounds, model)).save_model(
        OUTPUT_DIRECTORY / "model.json"
    )
np.savetxt(OUTPUT_DIRECTORY / "scores.csv", model.inplace_predict(generate_shard(9)[0]))
