"""Splits five Parquet files, one sequence each, between two workers, and saves each worker's step counts."""

import json
import os
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import ray

FILE_COUNT, STEP_COUNT, COLUMN_COUNT = 5, 5401, 15
unit, split = sys.argv[1:]
shared_directory = Path(os.environ["WINDTHROW_SHARED"])
(shared_directory / "data").mkdir()
for index in range(FILE_COUNT):
    values = np.random.RandomState(index).normal(size=(STEP_COUNT, COLUMN_COUNT))
    frame = pd.DataFrame(values).add_prefix("x") if unit == "rows" else pd.DataFrame({"values": [values.ravel()]})
    frame.assign(sequence=index, steps=STEP_COUNT // len(frame)).to_parquet(
        shared_directory / "data" / f"{index}.parquet"
    )


@ray.remote(num_cpus=1, scheduling_strategy="SPREAD")
def count_steps(shard):
    step_counts = Counter()
    for batch in shard.iter_batches(batch_size=None):
        for sequence, count in zip(batch["sequence"].tolist(), batch["steps"].tolist()):
            step_counts[sequence] += count
    return step_counts


shards = ray.data.read_parquet(str(shared_directory / "data")).streaming_split(2, equal=split == "equal")
(shared_directory / "steps.json").write_text(json.dumps(ray.get([count_steps.remote(shard) for shard in shards])))
