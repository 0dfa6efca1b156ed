"""Blocks a task on each worker until the file `drained` exists, then runs more and records their hosts."""

import os
import socket
import sys
import time
from pathlib import Path

SHARED = Path(os.environ["WINDTHROW_SHARED"])


def run_task(_):
    (SHARED / socket.gethostname()).touch()
    while not (SHARED / "drained").exists():
        time.sleep(0.05)
    time.sleep(0.3)
    return socket.gethostname()


if sys.argv[1] == "ray":
    import ray

    def run_tasks(items):
        return ray.get([ray.remote(run_task).options(scheduling_strategy="SPREAD").remote(item) for item in items])

elif sys.argv[1] == "dask":
    from distributed import Client

    client = Client()

    def run_tasks(items):
        return client.gather(client.map(run_task, items, pure=False))

else:
    from pyspark import SparkContext

    spark = SparkContext()

    def run_tasks(items):
        return spark.parallelize(items, len(items)).map(run_task).collect()


first_hosts, later_hosts = (" ".join(sorted(set(run_tasks(range(task_count))))) for task_count in (2, 6))
(SHARED / "seen").write_text(f"finished on {first_hosts}, and then ran on {later_hosts}\n")
