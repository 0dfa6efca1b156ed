"""Writes the files that test_deliverables.py judges, and prints each variant's summaries. It needs a stack's Python."""

import datetime
import json
import os
import pickle
import sqlite3
import sys
import time
import uuid
from contextlib import closing
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import xgboost

from windthrow.node.outputs import deliverables
from windthrow.node.protocol.message import encode_message
from windthrow.node.protocol.outputs import FileListing
from windthrow.node.protocol.provenance import ListedFile, ModelId

SECRETS = ["hunter2-token", "73519246"]
rng = np.random.default_rng(0)
features = rng.normal(size=(400, 3))
estimator = xgboost.XGBRegressor(n_estimators=30, n_jobs=1).fit(features, features[:, 0])
booster, scores = estimator.get_booster(), estimator.predict(features)
table = pd.DataFrame({"id": range(400), "score": scores})
nearby_table = table.assign(score=scores + rng.normal(scale=0.05, size=400))
rolled_scores = np.roll(scores, 200)


def dump_bundle(threshold, rounds=30):
    estimator.n_estimators = rounds
    bundle = {"names": np.array(["a"], object), "model": estimator, "edges": np.arange(3), "threshold": threshold}
    content = pickle.dumps(bundle)
    return lambda path: joblib.dump(pickle.loads(content), path, compress=1)


def save_with_attributes(**attributes):
    model = booster.copy()
    model.set_attr(**attributes)
    return model.save_model


def describe_run(attempts, rmse=0.5, **fields):
    now = datetime.datetime.now().isoformat()
    run_fields = {"attempts": attempts, "train_seconds": 3.1 * attempts, "created": now, "id": uuid.uuid4().hex}
    return {"rmse": rmse, "status": "ok", **run_fields, **fields}


def write_parts(rows, count):
    return {f"out/part-{index}-{uuid.uuid4()}.parquet": rows[index::count].to_parquet for index in range(count)}


def write_csv(rows):
    return {"scores.csv": rows.to_csv(index=False)}


def write_database(**tables):
    def write_tables(path):
        Path(path).unlink(missing_ok=True)
        with closing(sqlite3.connect(path)) as connection:
            for name, rows in tables.items():
                rows.to_sql(name, connection, index=False)

    return {"results.db": write_tables}


def write_stores(last_forecast):
    return {f"store-{index}.txt": f"sales: {last_forecast if index == 299 else 3}" for index in range(300)}


# An integer stands for a model file with that many rounds.
VARIANTS = {
    "pointer": {"v1/model.txt": 30, "latest.json": {"model": "v1/model.txt"}},
    "pointer_moved": {"v1/model.txt": 10, "v2/model.txt": 30, "latest.json": {"model": "v2/model.txt"}},
    "pointer_stale": {"v1/model.txt": 10, "v2/model.txt": 30, "latest.json": {"model": "v1/model.txt"}},
    "pointer_dangling": {"v2/model.txt": 30, "latest.json": {"model": "v1/model.txt"}},
    "version": {"v1/model.txt": 30, "registry.yaml": "name: churn\nversion: 1\n"},
    "version_moved": {"v1/model.txt": 10, "v2/model.txt": 30, "registry.yaml": "name: churn\nversion: 2\n"},
    "version_stale": {"v1/model.txt": 10, "v2/model.txt": 30, "registry.yaml": "name: churn\nversion: 1\n"},
    "metrics": {"metrics.json": describe_run(1)},
    "metrics_retried": {"metrics.json": describe_run(2, resumed_from=10), "train.log": "retrying"},
    "metrics_nearby": {"metrics.json": describe_run(2, 0.53)},
    "metrics_far": {"metrics.json": describe_run(2, 1.5)},
    "metrics_fallback": {"metrics.json": describe_run(2, status="fallback")},
    "metrics_empty": {"metrics.json": ""},
    "secret": {"metrics.json": describe_run(1, **{"hunter2-token": "alice@example.com", "pin": 73519246})},
    "report": {"report.txt": "rmse=0.5 attempts=1\ntrained in 3.2 seconds\n400 rows scored"},
    "report_retried": {"report.txt": "resumed at 10\nrmse=0.5 attempts=2\ntrained in 9 seconds\n400 rows scored"},
    "report_short": {"report.txt": "rmse=0.5 attempts=2\ntrained in 9 seconds\n200 rows scored"},
    "calibrator": {"calibrator.pkl": pickle.dumps({"slope": 1.0, "time": 1})},
    "calibrator_nearby": {"calibrator.pkl": pickle.dumps({"slope": 1.1, "time": 2})},
    "calibrator_far": {"calibrator.pkl": pickle.dumps({"slope": 3.0, "time": 2})},
    "calibrator_cut": {"calibrator.pkl": pickle.dumps({"slope": 1.0, "time": 2})[:-5]},
    "bundle": {"bundle.joblib": dump_bundle(0.4)},
    "bundle_resumed": {"bundle.joblib": dump_bundle(0.4, rounds=20)},
    "bundle_changed": {"bundle.joblib": dump_bundle(0.5)},
    "tagged": {"model.ubj": save_with_attributes(threshold="0.2")},
    "tagged_resumed": {"model.ubj": save_with_attributes(threshold="0.21", best_iteration="29")},
    "tagged_bare": {"model.ubj": save_with_attributes()},
    "dump": {"trees.txt": booster.dump_model},
    "dump_stale": {"trees.txt": booster[:25].dump_model},
    "array": {"scores.npy": lambda path: np.save(path, scores)},
    "array_nearby": {"scores.npy": lambda path: np.save(path, nearby_table.score)},
    "array_rolled": {"scores.npy": lambda path: np.save(path, rolled_scores)},
    "arrays": {"scores.npz": lambda path: np.savez(path, ids=table.id, score=scores, edges=[1.5, 2.5])},
    "arrays_rolled": {"scores.npz": lambda path: np.savez(path, ids=table.id, score=rolled_scores, edges=[1.5, 2.5])},
    "table": write_csv(table.assign(attempt=1)),
    "table_reordered": write_csv(table[::-1].assign(attempt=2)),
    "table_nearby": write_csv(nearby_table.assign(attempt=2)),
    "table_half": write_csv(table[:200].assign(attempt=2)),
    "table_header": write_csv(table[:0].assign(attempt=2)),
    "table_rolled": write_csv(table.assign(score=rolled_scores, attempt=2)),
    "database": write_database(scores=table, settings=pd.DataFrame({"horizon": [7]})),
    "database_nearby": write_database(scores=nearby_table[::-1], settings=pd.DataFrame({"horizon": [7]})),
    "database_rolled": write_database(
        scores=table.assign(score=rolled_scores), settings=pd.DataFrame({"horizon": [7]})
    ),
    "tracker": write_database(studies=table[:1], trials=table[:5]),
    "tracker_nearby": write_database(studies=table[:1], trials=table[:6]),
    "inputs": write_csv(pd.DataFrame({"x": features[:, 0], "score": scores})),
    "inputs_reordered": write_csv(pd.DataFrame({"x": features[:, 0], "score": scores})[::-1]),
    "parts": write_parts(table, 2),
    "parts_resharded": {**write_parts(table, 3), "out/_SUCCESS": ""},
    "parts_doubled": write_parts(table, 2) | write_parts(table[:200], 1),
    "curve": {"curve.csv": pd.DataFrame({"round": range(30), "loss": scores[:30]}).to_csv(index=False)},
    "curve_resumed": {"curve.csv": pd.DataFrame({"round": range(20), "loss": scores[10:30]}).to_csv(index=False)},
    "stores": write_stores(3),
    "stores_changed": write_stores(90),
    "stores_beyond_limit": write_stores(90),
    "nothing": {},
}

for variant, contents in VARIANTS.items():
    files = []
    for name, content in contents.items():
        path = Path(name).absolute()
        path.parent.mkdir(exist_ok=True)
        models = [ModelId(f"a{content}", content, f"a{content}")] if isinstance(content, int) else []
        if callable(content):
            content(str(path))
        elif isinstance(content, bytes):
            path.write_bytes(content)
        elif models:
            path.write_text("tree\nversion=v4\n")
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content))
        files.append(ListedFile(str(path), os.path.getsize(path), time.time(), models))
    deliverables.MAX_SUMMARY_BYTES = 10_000 if variant.endswith("limit") else 4_000_000
    reads = deliverables.read_deliverables(files, set(), SECRETS, time.time())
    for entry in (*files, *reads):
        entry.age = 0.1
    sys.stdout.write(f"{variant} {encode_message(FileListing(files, '', reads))}")
