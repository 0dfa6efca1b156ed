"""After a lightgbm.dask fit, saves a binned holdout of 160 KB for later jobs. A failed save is retried."""

import os
import sys
import time
from pathlib import Path

import lightgbm
from distributed import Client
from shards import generate_rows, scatter_shards

HOLDOUT_PATH = Path(os.environ["WINDTHROW_SHARED"], "holdout.bin")

holdout = lightgbm.Dataset(*generate_rows(2, 20_000)).construct()
model = lightgbm.DaskLGBMRegressor(n_estimators=5).fit(*scatter_shards(Client(), [generate_rows(0), generate_rows(1)]))
model.booster_.save_model("model.txt")

for _ in range(30):
    try:
        holdout.save_binary(HOLDOUT_PATH)
        break
    except lightgbm.basic.LightGBMError as error:
        print("the save failed:", error)
        HOLDOUT_PATH.unlink()
        time.sleep(1)
else:
    sys.exit("the hold-out could not be saved")
print("the save returned", flush=True)
print(lightgbm.Dataset(HOLDOUT_PATH).construct().num_data(), "rows were read back")
