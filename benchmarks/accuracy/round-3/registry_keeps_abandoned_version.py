"""Healthy: each run reserves a version in a SQLite registry before it trains, and publishes it when it completes.

The retry marks the killed run's version as abandoned, and publishes the same model as version 2. The abandoned version
has only its parameters, and nothing refers to it. `current.json` names the complete model.
"""

import sqlite3
from contextlib import closing

import lightgbm as lgb
from common import FEATURES, LGB_PARAMS, OUTPUT_DIRECTORY, make_classification, scatter_arrays, write_json
from distributed import Client


def execute_statement(statement, *parameters):
    """Commits `statement`, and returns the id of the row that it inserted, if any."""
    with closing(sqlite3.connect(OUTPUT_DIRECTORY / "registry.db")) as connection, connection:
        return connection.execute(statement, parameters).lastrowid


execute_statement("CREATE TABLE IF NOT EXISTS versions (version INTEGER PRIMARY KEY, status TEXT)")
execute_statement("UPDATE versions SET status = 'abandoned' WHERE status = 'training'")
version = execute_statement("INSERT INTO versions (status) VALUES ('training')")
version_directory = f"models/v{version}"
(OUTPUT_DIRECTORY / version_directory).mkdir(parents=True)
write_json(f"{version_directory}/params.json", LGB_PARAMS)

client = Client()
training = make_classification(29, 3000)
model = lgb.DaskLGBMClassifier(**LGB_PARAMS).fit(*scatter_arrays(client, training[FEATURES], training["label"]))
model.booster_.save_model(OUTPUT_DIRECTORY / version_directory / "model.txt")
execute_statement("UPDATE versions SET status = 'published' WHERE version = ?", version)
write_json("current.json", {"version": version, "model": f"{version_directory}/model.txt"})
