"""Trains a model for each of three folds, resumes a fold that fails, and prints each fold's loss.

Broken: the folds share one checkpoint file. A fold that fails early resumes from the previous fold's model, which was
trained on its holdout.
"""

import xgboost as xgb
from common import IS_BROKEN, OUTPUT_DIRECTORY, call_with_retries, compute_log_loss, generate_shard
from with_xgboost import create_checkpointer, create_matrix, load_checkpoint, train_model


def fit_fold(fold):
    checkpoint = OUTPUT_DIRECTORY / ("checkpoint.json" if IS_BROKEN else f"checkpoint-{fold}.json")

    def run_attempt(is_retry):
        initial_model, completed_rounds = load_checkpoint(checkpoint) if is_retry else (None, 0)
        train_matrix = create_matrix([generate_shard(index) for index in range(3) if index != fold])
        return train_model(
            train_matrix, 12 - completed_rounds, initial_model, callbacks=[create_checkpointer(checkpoint)]
        )

    return call_with_retries(run_attempt)


for fold in range(3):
    model = fit_fold(fold)
    model.save_model(OUTPUT_DIRECTORY / f"fold-{fold}.json")
    x, y = generate_shard(fold)
    print(f"score={compute_log_loss(y, model.predict(xgb.DMatrix(x))):.4f}")
