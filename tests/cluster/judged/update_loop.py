"""A custom loop over `Booster.update`, with a decaying learning rate, pickled checkpoints, and a progress file.

Broken: it resumes at the round in the progress file, which is ahead of the checkpoint. The rounds between are lost.
"""

import pickle

import xgboost as xgb
from common import IS_BROKEN, OUTPUT_DIRECTORY, call_with_retries, generate_shard
from with_xgboost import PARAMS, run_in_collective

checkpoint_path, progress_path = OUTPUT_DIRECTORY / "checkpoint.pkl", OUTPUT_DIRECTORY / "progress.txt"


def train_in_loop(matrix):
    if checkpoint_path.exists():
        model = pickle.loads(checkpoint_path.read_bytes())
        first_round = int(progress_path.read_text()) if IS_BROKEN else model.num_boosted_rounds()
    else:
        model, first_round = xgb.Booster(PARAMS, [matrix]), 0
    for round_index in range(first_round, 16):
        model.set_param("eta", 0.4 * 0.9 ** model.num_boosted_rounds())
        model.update(matrix, round_index)
        state = pickle.dumps(model) if round_index % 5 == 4 else None
        if xgb.collective.get_rank() == 0:
            progress_path.write_text(str(round_index + 1))
            if state:
                checkpoint_path.write_bytes(state)
    return model


call_with_retries(lambda is_retry: run_in_collective(train_in_loop, [generate_shard(0), generate_shard(1)])).save_model(
    OUTPUT_DIRECTORY / "model.ubj"
)
