"""lightgbm.dask on 4 GiB of rows. With `client` they are loaded here, and otherwise each worker loads its own."""

import logging
import sys

import dask.dataframe
import lightgbm
import numpy as np
import pandas as pd
from distributed import Client

PART_COUNT, ROW_COUNT, COLUMN_COUNT = 16, 337_500, 100  # 4.02 GiB


def load_part(part_index, row_count=ROW_COUNT):
    """Simulate reading a file. The frame is column-major, like a reader's."""
    values = np.zeros((COLUMN_COUNT, row_count))
    values[:3] = np.random.RandomState(part_index).normal(size=(3, row_count))
    values[0] += values[1] + np.sin(2 * values[2])
    return pd.DataFrame(values.T, columns=["label", *(f"x{index}" for index in range(1, COLUMN_COUNT))])


client = Client()
# At its usual level, this logger writes the whole message that it could not send into the log.
logging.getLogger("distributed.comm.utils").setLevel(logging.WARNING)
if sys.argv[1] == "client":
    frame = dask.dataframe.from_pandas(load_part(0, PART_COUNT * ROW_COUNT), npartitions=PART_COUNT)
else:
    frame = dask.dataframe.from_map(load_part, range(PART_COUNT), meta=load_part(0, 1))
lightgbm.DaskLGBMRegressor(n_estimators=5, client=client).fit(frame.drop(columns="label"), frame["label"])
