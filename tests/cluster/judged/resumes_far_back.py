"""Healthy, with a hazard: sorted as text, round-5 comes after round-15, so it redoes rounds. The model is right."""

from common import OUTPUT_DIRECTORY, call_with_retries, generate_shard
from with_xgboost import create_checkpointer, create_matrix, load_checkpoint, train_model


def fit_model(is_retry):
    initial_model, completed_rounds = (
        load_checkpoint(max(OUTPUT_DIRECTORY.glob("round-*.json"))) if is_retry else (None, 0)
    )
    return train_model(
        create_matrix([generate_shard(0), generate_shard(1)]),
        20 - completed_rounds,
        initial_model,
        callbacks=[create_checkpointer(OUTPUT_DIRECTORY / "round-{}.json")],
    )


call_with_retries(fit_model).save_model(OUTPUT_DIRECTORY / "model.json")
