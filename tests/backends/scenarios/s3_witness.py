"""Trains on rows from a bucket, and prints the outcome of worker-0's request to the S3 server after each round."""

import http.client
import os
import socket
import sys
import time
from urllib.parse import urlparse

import lightgbm
import numpy
import pyarrow.fs
import ray

SERVER = urlparse(os.environ["AWS_ENDPOINT_URL"])
INITIAL_ADDRESS = socket.gethostbyname(SERVER.hostname)
STORE, NOTE_PATH = pyarrow.fs.FileSystem.from_uri(sys.argv[1])


def fetch_note(timeout):
    connection = http.client.HTTPConnection(SERVER.netloc, timeout=timeout)
    try:
        connection.connect()
    except OSError as error:
        return f"cannot connect: {type(error).__name__}"
    try:
        connection.request("GET", f"/{NOTE_PATH}")
        return connection.getresponse().read().decode()
    except OSError as error:
        return f"no answer: {type(error).__name__}"


def report_request(env):
    # After round 2 the server's old address is dead, and from round 4 on it does not answer.
    start_time, outcome = time.monotonic(), fetch_note(timeout=120 if env.iteration in (0, 1, 3) else 3)
    if env.iteration == 3 and time.monotonic() - start_time > 0.55:
        outcome += ", late"
    while env.iteration < 3 and fetch_note(timeout=3) != "kept":
        time.sleep(0.1)
    if env.iteration == 2:
        outcome = fetch_note(timeout=120)
        if socket.gethostbyname(SERVER.hostname) != INITIAL_ADDRESS:
            outcome += ", moved"
    print(f"round {env.iteration}: {outcome}")


@ray.remote(num_cpus=2)
def train():
    with pyarrow.fs.S3FileSystem().open_input_stream("acme-data/raw/2024/rows.csv") as file:
        rows = numpy.tile(numpy.loadtxt(file.read().decode().splitlines()[1:], delimiter=","), (50, 1))
    machines = ",".join(f"{socket.gethostbyname(name)}:12400" for name in ("worker-0", "worker-1"))
    params = {"tree_learner": "data", "machines": machines, "num_machines": 2, "force_col_wise": True, "verbose": -1}
    callbacks = [report_request] if socket.gethostname() == "worker-0" else []
    lightgbm.train(params, lightgbm.Dataset(rows[:, :1], rows[:, 1]), 6, callbacks=callbacks)


with STORE.open_output_stream(NOTE_PATH) as note:
    note.write(b"kept")
ray.get([train.remote(), train.remote()])
