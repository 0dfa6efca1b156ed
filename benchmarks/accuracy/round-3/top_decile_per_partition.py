"""Broken: the campaign must target the 10% of all customers with the highest churn probability.

`select_top_decile` ranks within one partition. The customer table is ordered by tenure, which dominates churn, so half
of the offers go to long-tenure customers with a low risk. With one partition the selection is correct.
"""

import lightgbm as lgb
import numpy as np
import pandas as pd
from common import FEATURES, LGB_PARAMS, OUTPUT_DIRECTORY, make_classification, scatter_arrays, scatter_frame, write_csv
from distributed import Client

COLUMNS = [*FEATURES, "tenure"]


def load_customers(seed, row_count):
    tenure = np.random.default_rng(seed + 100).uniform(0, 10, row_count)
    return make_classification(seed, row_count, intercept=2.0 - 0.9 * tenure).assign(tenure=tenure)


def select_top_decile(customers, booster):
    scored = customers.assign(churn_probability=booster.predict(customers[COLUMNS].to_numpy()))
    is_selected = scored["churn_probability"].rank(pct=True, method="first") > 0.9
    return scored.loc[is_selected, ["id", "churn_probability"]]


client = Client()
history = load_customers(1, 3000)
model = lgb.DaskLGBMClassifier(**LGB_PARAMS).fit(*scatter_arrays(client, history[COLUMNS], history["label"]))
model.booster_.save_model(OUTPUT_DIRECTORY / "model.txt")

partitions = scatter_frame(client, load_customers(2, 2000).sort_values("tenure"))
futures = [client.submit(select_top_decile, partition, model.booster_, pure=False) for partition in partitions]
write_csv("campaign.csv", pd.concat(client.gather(futures)).sort_values("id"))
