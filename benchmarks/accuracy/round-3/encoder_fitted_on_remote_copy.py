"""Broken: `fit_transform` runs in a Dask task, so it fits a serialized copy of the encoder.

The driver's encoder keeps its empty vocabulary. It encodes every district as unknown, so the valuations ignore the
strongest feature, and the delivered vocabulary is empty. In one process both calls use the same object.
"""

import lightgbm as lgb
import numpy as np
from common import FEATURES, LGB_PARAMS, OUTPUT_DIRECTORY, make_regression, scatter_arrays, write_csv, write_json
from distributed import Client

COLUMNS = ["district", *FEATURES]
DISTRICT_PREMIUMS = {"centre": 24.0, "east": 3.0, "harbour": 16.0, "north": 8.0, "south": 0.0, "west": 12.0}


class DistrictEncoder:
    """Replaces district names with integer codes. An unknown district is a missing value."""

    def __init__(self):
        self.vocabulary = {}

    def fit_transform(self, frame):
        self.vocabulary = {name: code for code, name in enumerate(sorted(set(frame["district"])))}
        return self.transform(frame)

    def transform(self, frame):
        return frame.assign(district=[float(self.vocabulary.get(name, np.nan)) for name in frame["district"]])


def load_listings(seed, row_count):
    frame = make_regression(seed, row_count)
    frame["district"] = np.random.default_rng(seed + 100).choice(list(DISTRICT_PREMIUMS), row_count)
    return frame.assign(label=frame["label"] + frame["district"].map(DISTRICT_PREMIUMS))


client = Client()
encoder = DistrictEncoder()
sales = client.submit(encoder.fit_transform, load_listings(5, 3000), pure=False).result()
x, y = scatter_arrays(client, sales[COLUMNS], sales["label"])
model = lgb.DaskLGBMRegressor(**LGB_PARAMS).fit(x, y, categorical_feature=[0])
model.booster_.save_model(OUTPUT_DIRECTORY / "model.txt")
write_json("vocabulary.json", encoder.vocabulary)

listings = encoder.transform(load_listings(6, 800))
write_csv("valuations.csv", listings[["id"]].assign(valuation=model.booster_.predict(listings[COLUMNS].to_numpy())))
