"""xgboost.dask, with a delay between creating the matrix and training on it. With `new`, it is recreated."""

import sys
import threading
import time

import dask.array
import xgboost.dask
from distributed import Client

client = Client()


def create_matrix():
    features = dask.array.random.RandomState(0).normal(size=(8000, 8), chunks=(500, 8))
    return xgboost.dask.DaskDMatrix(client, features, features[:, 0] + dask.array.sin(2 * features[:, 1]))


def report_unrunnable_task():
    """Print the task state that the bug report saw on the dashboard."""
    while not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.unrunnable)):
        time.sleep(1)
    print("a training task is in the state no-worker")


matrix = create_matrix()
print("the matrix is ready")
time.sleep(5)  # simulates other preparation
client.wait_for_workers(2)
if sys.argv[1] == "new":
    matrix = create_matrix()
threading.Thread(target=report_unrunnable_task, daemon=True).start()
result = xgboost.dask.train(client, {"tree_method": "hist"}, matrix, 10, evals=[(matrix, "train")], verbose_eval=False)
print(f"rmse={result['history']['train']['rmse'][-1]}")
