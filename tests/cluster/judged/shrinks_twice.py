"""Degraded: it resumes on the surviving workers, with one shard each, and so drops the other shards."""

from common import OUTPUT_DIRECTORY, call_with_retries, generate_shard
from on_dask import wait_for_workers
from with_xgboost import create_checkpointer, create_matrix, load_checkpoint, train_model

checkpoint = OUTPUT_DIRECTORY / "checkpoint.json"


def fit_model(is_retry):
    initial_model, completed_rounds = load_checkpoint(checkpoint)
    shards = [generate_shard(index) for index, _ in enumerate(wait_for_workers(1 if is_retry else 3))]
    return train_model(
        create_matrix(shards), 18 - completed_rounds, initial_model, callbacks=[create_checkpointer(checkpoint)]
    )


call_with_retries(fit_model).save_model(OUTPUT_DIRECTORY / "model.json")
