"""The built-in trainers' data, made by their own script under a real stack's Python."""

import json
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from windthrow import job, stacks
from windthrow.cluster.plan import Shape
from windthrow.job.spec import Workload

DESCRIBE = """
import json
from trainers import parquet_file, shards
from trainers.task import Task
shards.main()
frames = [parquet_file.read(path) for path in [*Task().shards, Task().hold_outs[0]]]
print(json.dumps([frame.to_dict("list") for frame in frames]))
"""

PARQUET_COLUMNS = """
import json, sys, pandas
from decimal import Decimal
from trainers import shards
columns = {
    "text": ["10", "9", None],
    "spelled": ["1,234.5", "#DIV/0!", "2"],
    "decimal": [Decimal("10"), Decimal("9.5"), None],
    "ordered": pandas.Categorical(["high", "low", None], ["low", "high"]),
    "whole": pandas.array([1, None, 3], "Int64"),
    "time": pandas.to_datetime(["2024-02-01", "2023-03-01", None]),
    "label": ["None", "NA", "None"],
}
data = {"path": sys.argv[1], "label": "label", "group": None, "categories": [], "task": "binary"}
results = []
for text in [columns["text"], ["10", "9", "ten"], [[1], [2], [3]], [1, float("inf"), 3]]:
    pandas.DataFrame({**columns, "text": text}).to_parquet(sys.argv[1])
    try:
        results.append(shards.read(data).fillna(-1).to_dict("list"))
    except ValueError as error:
        results.append(str(error).partition(";")[0])
print(json.dumps(results))
"""

# A busy machine, made to order: on one CPU, Arrow's threads run only when the main thread has nothing to do.
# Each child is a whole exit of Python, without the cost of importing pandas again.
EXIT_AFTER_READING = """
import os, sys, pandas, pyarrow.dataset, pyarrow.parquet
from trainers import shards, task
pandas.DataFrame({"x0": range(100), "x1": range(100), "label": range(100)}).to_parquet(sys.argv[1])
data = {"path": sys.argv[1], "label": "label", "group": None, "categories": [], "task": "regression"}
for read in [lambda: task.load(sys.argv[1:]), lambda: shards.read(data)] * 3:
    if not os.fork():
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        read()
        for thread in set(map(int, os.listdir("/proc/self/task"))) - {os.getpid()}:
            os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
        read()
        sys.exit()
    print(os.wait()[1], flush=True)
"""


@pytest.fixture(scope="module")
def python():
    return stacks.environment(stacks.resolve("ray-2.9", Path(), [], platform.machine(), print), print) / "bin/python"


@pytest.fixture
def run(python, tmp_path):
    def output(script, *arguments):
        environment = {"WINDTHROW_SHARED": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
        command, folder = [python, "-c", script, *arguments], Path(job.__file__).parent
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise ChildProcessError(f"exit status {done.returncode}: {done.stderr}")
        sys.stderr.write(done.stderr)
        return done.stdout

    return output


@pytest.fixture
def shard(run):
    def make(**data):
        settings = Workload(trainer="xgboost_ray", data={"rows": 1000, **data}).trainer_settings(Shape(workers=3))
        return json.loads(run(DESCRIBE, json.dumps(settings)))

    return make


@pytest.mark.parametrize(
    ("layout", "sizes"), [("even", [267, 267, 266]), ("skewed", [720, 40, 40]), ("one_empty", [400, 400, 0])]
)
def test_each_row_is_in_one_shard_or_held_out(shard, layout, sizes):
    parts = shard(layout=layout)
    assert [len(part["label"]) for part in parts] == [*sizes, 200]
    assert len({value for part in parts for value in part["label"]}) == 1000


def test_label_sorted_shards_do_not_overlap(shard):
    low, middle, high, _ = (part["label"] for part in shard(layout="label_sorted"))
    assert max(low) < min(middle) <= max(middle) < min(high)


def test_only_the_last_shard_misses_a_class(shard):
    classes = [set(part["label"]) for part in shard(task="multiclass", layout="class_missing")]
    assert classes == [{0, 1, 2}, {0, 1, 2}, {0, 1}, {0, 1, 2}]


def test_a_query_is_never_split(shard):
    parts = shard(task="ranking", layout="skewed")
    assert sum(len(set(part["qid"])) for part in parts) == 100
    assert all(part["qid"] == sorted(part["qid"]) for part in parts)


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_users_file_is_read_with_its_text_as_codes(shard, python, tmp_path, form):
    path = tmp_path / f"rows.{form}"
    rows = {"size [m]": list(range(100)), "kind": ["a", "b"] * 50, "sold": ["no", "yes"] * 50}
    subprocess.run(
        [python, "-c", f"import pandas; pandas.DataFrame({rows}).to_{form}('{path}', index=False)"], check=True
    )
    parts = shard(path=str(path), label="sold", task="binary")
    got = sorted(row for part in parts for row in zip(part["x0"], part["x1"], part["label"], strict=True))
    assert got == [(n, n % 2, n % 2) for n in range(100)]


def test_parquet_columns_are_read_by_what_they_hold(run, tmp_path):
    assert json.loads(run(PARQUET_COLUMNS, tmp_path / "rows.parquet")) == [
        {"x0": [10, 9, -1], "x1": [1234.5, -1, 2], "x2": [10, 9.5, -1], "x3": [1, 0, -1], "x4": [1, -1, 3]}
        | {"x5": [1, 0, -1], "label": [1, 0, 1]},
        "row 3, column 'text': 'ten' is text among numbers",
        "column 'text' holds lists or records",
        "row 2, column 'text': 'inf' is too large to train on",
    ]


def test_a_label_that_does_not_suit_the_task_is_named(shard, tmp_path):
    (tmp_path / "rows.csv").write_text("x,label\n" + "".join(f"{n},{n % 3}\n" for n in range(100)))
    with pytest.raises(ChildProcessError, match=r"exit status 1: bad input: rows\.csv: 'label' has 3 values"):
        shard(path=str(tmp_path / "rows.csv"), task="binary")


def test_a_process_that_has_just_read_parquet_exits_cleanly_on_a_busy_machine(run, tmp_path):
    assert run(EXIT_AFTER_READING, tmp_path / "rows.parquet").split() == ["0"] * 6
