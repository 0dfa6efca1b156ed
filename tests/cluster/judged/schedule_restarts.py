"""Broken: the learning rate's schedule counts from the resume, so the late rounds get the large early rates."""

import xgboost as xgb
from common import OUTPUT_DIRECTORY, call_with_retries, generate_shard
from with_xgboost import create_checkpointer, create_matrix, load_checkpoint, train_model

checkpoint = OUTPUT_DIRECTORY / "checkpoint.json"
learning_rates = [0.5 * 0.8**round_index for round_index in range(16)]


def fit_model(is_retry):
    initial_model, completed_rounds = load_checkpoint(checkpoint)
    callbacks = [xgb.callback.LearningRateScheduler(learning_rates), create_checkpointer(checkpoint)]
    return train_model(
        create_matrix([generate_shard(0), generate_shard(1)]), 16 - completed_rounds, initial_model, callbacks=callbacks
    )


call_with_retries(fit_model).save_model(OUTPUT_DIRECTORY / "model.json")
