"""Writes the files that test_outputs.py judges, one directory for each variant. It needs a stack's Python."""

import datetime
import gzip
import json
import os
import pickle
import sqlite3
import time
import uuid
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost

ROW_COUNT = 2000
rng = np.random.default_rng(0)
features = rng.normal(size=(2 * ROW_COUNT, 6))
labels = (features[:, 0] + features[:, 1] * features[:, 2] + rng.normal(size=len(features)) > 0).astype(int)
train_matrix, test_matrix = (
    xgboost.DMatrix(features[:ROW_COUNT], labels[:ROW_COUNT]),
    xgboost.DMatrix(features[ROW_COUNT:]),
)


def train_model(seed):
    return xgboost.train({"objective": "binary:logistic", "subsample": 0.7, "eta": 0.1, "seed": seed}, train_matrix, 30)


def score_rows(model):
    scores = model.predict(test_matrix)
    classes = np.where(scores > 0.5, "yes", "no")
    return pd.DataFrame({"id": [f"u{index}" for index in range(ROW_COUNT)], "class": classes, "score": scores})


def make_path(directory, name="scores.csv"):
    path = Path(directory, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def save_csv(directory, table, **options):
    table.to_csv(make_path(directory), **{"index": False, **options})


def reorder_rows(table):
    return table.sample(frac=1, random_state=1).reset_index(drop=True)


def shuffle_scores(table):
    return table.assign(score=reorder_rows(table).score)


models = [train_model(seed) for seed in range(10)]
base_table, reseeded_table = score_rows(models[0]), score_rows(models[9])

for prefix, table, model in (("", base_table, models[0]), ("redrawn_", reseeded_table, models[9])):
    save_csv(f"{prefix}plain", table)
    save_csv(f"{prefix}reordered", reorder_rows(table))
    save_csv(f"{prefix}shuffled", shuffle_scores(table))
    save_csv(f"{prefix}lost_half", table[: ROW_COUNT // 2])
    save_csv(f"{prefix}lost_one", table[:-1])
    save_csv(f"{prefix}doubled", pd.concat([table, table[:3]]))
    save_csv(f"{prefix}lost_and_doubled", pd.concat([table[:500], table[:1500]]))
    save_csv(f"{prefix}stale", score_rows(model[:5]))
    save_csv(f"{prefix}a_little_stale", score_rows(model[:15]))
    save_csv(f"{prefix}blank_scores", table.assign(score=table.score.where(table.index >= 100)))
    save_csv(f"{prefix}zeros", table.assign(score=0))
    save_csv(f"{prefix}top", table.nlargest(100, "score"))
    save_csv(f"{prefix}flagged", table[table.score > 0.7])
    make_path(f"{prefix}metrics", "scores.json").write_text(
        json.dumps({"mean": float(table.score.mean()), "seconds": 3})
    )
make_path("slow_metrics", "scores.json").write_text(json.dumps({"mean": float(base_table.score.mean()), "seconds": 45}))
make_path("bad_metrics", "scores.json").write_text(json.dumps({"mean": 0.1, "seconds": 3}))
for directory in ("redrawn_a_little_stale", "redrawn_plain"):
    make_path(f"old_{directory}").write_bytes(make_path(directory).read_bytes())
    os.utime(make_path(f"old_{directory}"), (time.time() - 86_400,) * 2)

save_csv("one_score_off", base_table.assign(score=base_table.score + 0.1 * (base_table.index == 7)))
save_csv("no_scores", base_table.drop(columns="score"))
save_csv("header_only", base_table[:0])
save_csv("other_ids", base_table.assign(id=base_table.id.where(base_table.index >= 10, "x" + base_table.id)))
make_path("empty").touch()
make_path("missing", "score.csv").touch()
make_path("cut", "scores.csv.gz").write_bytes(gzip.compress(make_path("plain").read_bytes())[:5000])

save_csv("four_decimals", base_table, float_format="%.4f")
save_csv("four_digits", base_table, float_format="%.3e")
save_csv("doubles", base_table.astype({"score": float}))
save_csv("spreadsheet", base_table, sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n")
save_csv("utf16", base_table, sep="\t", encoding="utf-16")
save_csv("utf16_reordered", reorder_rows(base_table), sep="\t", encoding="utf-16")
save_csv("latin1", base_table.assign(durée=None), encoding="latin-1")
base_table.to_csv(make_path("bzip2", "scores.csv"), index=False, compression={"method": "bz2", "compresslevel": 1})
base_table.to_csv(make_path("gzip", "scores.csv.gz"), index=False)
base_table.to_parquet(make_path("parquet", "scores.parquet"))
base_table.to_json(make_path("json_lines", "scores.jsonl"), orient="records", lines=True)
for orient in ("records", "split", "index", "columns"):
    base_table.to_json(make_path(f"json_{orient}", "scores.json"), orient=orient)
    shuffle_scores(base_table).to_json(make_path(f"json_{orient}_shuffled", "scores.json"), orient=orient)
    base_table[::-1].to_json(make_path(f"json_{orient}_reordered", "scores.json"), orient=orient)
for part in range(3):
    base_table[part::3].to_csv(make_path("dask", f"scores/{part}.part"), index=False)
    base_table[part::3].to_json(
        make_path("spark", f"scores/part-{part}-{uuid.uuid4()}.json"), orient="records", lines=True
    )
make_path("spark", "scores/_SUCCESS").touch()
make_path("spark", "scores/_temporary/0/part-9.json").write_text('{"id": "u1"}')
base_table.to_parquet(make_path("hive", "scores"), partition_cols=["class"], index=False)

WRITERS = {
    "headless": lambda directory, table: save_csv(directory, table, header=False),
    "indexed": lambda directory, table: save_csv(directory, table, index=True),
    "two_ids": lambda directory, table: save_csv(
        directory, table.assign(id=table.id.str[1:].astype(int) // 40, day=table.id.str[1:].astype(int) % 40)
    ),
    "array": lambda directory, table: np.save(
        make_path(directory, "scores.npy"), np.column_stack([table.id.str[1:].astype(int), table.score])
    ),
}
for layout, write_table in WRITERS.items():
    write_table(layout, base_table)
    write_table(f"{layout}_reordered", reorder_rows(base_table))
    write_table(f"{layout}_shuffled", shuffle_scores(base_table))
np.save(make_path("bare_array", "scores.npy"), base_table.score)
np.save(make_path("bare_array_reordered", "scores.npy"), reorder_rows(base_table).score)
np.save(make_path("bare_array_stale", "scores.npy"), score_rows(models[0][:29]).score)

for number in range(10):
    save_csv(f"unseeded_{number}", score_rows(models[number]))
    save_csv(f"sampled_{number}", base_table[np.random.default_rng(number).random(ROW_COUNT) < 0.8])
    now = datetime.datetime.now() - datetime.timedelta(hours=number // 9, seconds=number)
    save_csv(
        f"stamped_{number}",
        base_table.assign(at=now, epoch=now.timestamp(), run=[uuid.uuid4() for _ in range(ROW_COUNT)]),
    )
for name, table in (("sqlite", base_table), ("redrawn_sqlite_shuffled", shuffle_scores(base_table))):
    with closing(sqlite3.connect(make_path(name, "scores.db"))) as connection:
        table.to_sql('the "scores"', connection, index=False)
noisy_scores = base_table.score + rng.normal(scale=0.35 * base_table.score.std(), size=ROW_COUNT)
save_csv("unseeded_noisy", base_table.assign(score=noisy_scores))
save_csv("redrawn_rolled", base_table.assign(score=np.roll(base_table.score, 1)))
save_csv("stamped_shuffled", shuffle_scores(pd.read_csv(make_path("stamped_9"))))

for directory, model in (("model", models[0]), ("other_model", models[9])):
    model.save_model(make_path(directory, "scores/model.json"))
    model.save_model(make_path(directory, "scores/model.ubj"))
    make_path(directory, "scores/model.pkl").write_bytes(pickle.dumps(model))
make_path("text", "scores.txt").write_text("all well")
make_path("other_text", "scores.txt").write_text("not well")
for prefix, number in (("", 1), ("other_", 2)):
    make_path(f"{prefix}report", "scores.txt").write_text(f"booster gbtree, accuracy 0.{number}")
    make_path(f"{prefix}calibrator", "scores.joblib").write_bytes(pickle.dumps({"slope": number}))
    make_path(f"{prefix}line").write_text("accepted" if number == 1 else "rejected")
for variant, table, number in (
    ("dump", base_table, 1),
    ("dump_reordered", reorder_rows(base_table), 1),
    ("other_dump", base_table, 2),
):
    save_csv(variant, table)
    make_path(variant, "scores.json").write_text(json.dumps({"name": "tree", "tree_info": [number]}))
save_csv("secret", base_table.assign(**{"hunter2-token": "hunter2-token", "pin": 73519246}))

# Each variant differs only in a middle column, at the end of a long list, or in a very large file.
for suffix, transform_table in (("", pd.DataFrame.copy), ("_shuffled", shuffle_scores)):
    table = transform_table(base_table[:200])
    for name, column_count in (("wide", 80), ("too_wide", 510)):
        left_columns, right_columns = (
            pd.DataFrame(features[:200, :1].round(1).repeat(column_count, 1)).add_prefix(prefix) for prefix in "ab"
        )
        save_csv(name + suffix, pd.concat([table.id, left_columns, table.score, right_columns], axis=1))
    table = transform_table(base_table)
    list_table = pd.DataFrame({"id": table.id, "scores": [[0.5] * 500 + [score] for score in table.score]})
    list_table.to_parquet(make_path(f"long_lists{suffix}", "scores.parquet"))
    rows = [{"id": name, "score": f"{score:.6f}"} for name, score in zip(table.id, table.score, strict=True)]
    make_path(f"large_json{suffix}", "scores.json").write_text(json.dumps(rows) + " " * 32_000_000)
os.link(make_path("large_json_shuffled", "scores.json"), make_path("redrawn_large_json_shuffled", "scores.json"))
