"""lightgbm.dask on CSV files. Dask guesses the columns' types from the first file, and the last has an empty cell."""

import os
import sys
from pathlib import Path

import dask.dataframe
import lightgbm
import pandas as pd
from distributed import Client
from shards import generate_rows

directory = Path(os.environ["WINDTHROW_SHARED"])
for index in range(4):
    features, label = generate_rows(index)
    table = pd.DataFrame((10 * features).astype(int), columns=list("abcd"), dtype="Int64").assign(label=label)
    if index == 3:
        table.loc[500, "d"] = None
    table.to_csv(directory / f"{index}.csv", index=False)

client = Client()
table = dask.dataframe.read_csv(str(directory / "*.csv"), dtype=float if sys.argv[1] == "stated" else None)
lightgbm.DaskLGBMRegressor(n_estimators=5).fit(table[list("abcd")], table["label"])
