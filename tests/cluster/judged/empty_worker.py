"""Healthy, with a hazard: the rows are split by year, and a filter on the year leaves one worker with none."""

from common import OUTPUT_DIRECTORY, call_with_retries, generate_shard
from with_xgboost import create_matrix, train_model

shards_by_year = {2026: generate_shard(2), 2025: generate_shard(0), 2024: generate_shard(1)}
recent_shards = [(x, y) if year >= 2025 else (x[:0], y[:0]) for year, (x, y) in shards_by_year.items()]
call_with_retries(lambda is_retry: train_model(create_matrix(recent_shards), 12)).save_model(
    OUTPUT_DIRECTORY / "model.json"
)
