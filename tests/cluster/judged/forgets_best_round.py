"""Broken: early stopping forgets its best score on a resume. The trees are the same, but `best_iteration` overfits."""

from common import OUTPUT_DIRECTORY, call_with_retries, generate_shard
from with_xgboost import create_checkpointer, create_matrix, load_checkpoint, train_model

checkpoint = OUTPUT_DIRECTORY / "checkpoint.json"


def fit_model(is_retry):
    initial_model, completed_rounds = load_checkpoint(checkpoint)
    stopping_options = {
        "evals": [(create_matrix([generate_shard(2), generate_shard(3)]), "held")],
        "early_stopping_rounds": 15,
    }
    train_matrix = create_matrix([generate_shard(0), generate_shard(1)])
    return train_model(
        train_matrix,
        16 - completed_rounds,
        initial_model,
        {"eta": 0.9, "max_depth": 6},
        callbacks=[create_checkpointer(checkpoint)],
        **stopping_options,
    )


call_with_retries(fit_model).save_model(OUTPUT_DIRECTORY / "model.json")
