"""Trains 12 rounds in a Ray task that resumes from its newest checkpoint. The first argument selects a defect.

column_order: a package orders the columns by a set, so a restarted worker cannot resume.
stale_copy DIRECTORY FILE_COUNT: checkpoints are named by `epoch`, which restarts at 0, and the highest name is shipped.
daily_rows DATE_FILE: the rows depend on the date, and a resumed training also gets 20 holdout rows.
"""

import os
import shutil
import sys
from pathlib import Path

import ray

SHARED_DIRECTORY = Path(os.environ["WINDTHROW_SHARED"])
JOB_DIRECTORY = os.getcwd()
defect, *arguments = sys.argv[1:]
date = int(Path(arguments[0]).read_text()) if defect == "daily_rows" else 0


@ray.remote(max_retries=2)
def train_model():
    import numpy as np
    import pandas as pd
    import xgboost as xgb

    class Checkpointer(xgb.callback.TrainingCallback):
        def after_iteration(self, model, epoch, evals_log):
            index = epoch if defect == "stale_copy" else model.num_boosted_rounds()
            model.save_model(SHARED_DIRECTORY / f"checkpoint-{index:02}.json")

    latest_path = max(SHARED_DIRECTORY.glob("checkpoint-*.json"), default=None)
    initial_model = xgb.Booster(model_file=latest_path) if latest_path else None
    columns = [*"abcdefghijkl"]
    frame = pd.DataFrame(np.random.default_rng(date).normal(size=(1020, 13)), columns=[*columns, "label"])
    if not (initial_model and defect == "daily_rows"):
        frame = frame[:1000]
    if defect == "column_order":
        sys.path.insert(0, JOB_DIRECTORY)
        from feature_library import get_feature_columns

        columns = get_feature_columns(frame.columns)
    remaining_rounds = 12 - (initial_model.num_boosted_rounds() if initial_model else 0)
    matrix = xgb.DMatrix(frame[columns], frame["label"])
    xgb.train({"max_depth": 2}, matrix, remaining_rounds, xgb_model=initial_model, callbacks=[Checkpointer()])


ray.init()
ray.get(train_model.remote())
if defect == "stale_copy":
    output_directory = Path(arguments[0]).expanduser()
    output_directory.mkdir(exist_ok=True)
    shutil.copy(max(SHARED_DIRECTORY.glob("checkpoint-*.json")), output_directory / "model.json")
    for index in range(int(arguments[1])):
        (SHARED_DIRECTORY / f"store-{index}.txt").write_text("forecast")
