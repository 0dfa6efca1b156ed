"""xgboost.dask behind a firewall that leaves only Dask's ports open. With `open`, XGBoost's workers listen on one."""

import socket
import sys
from urllib.parse import urlparse

import xgboost.dask
from distributed import Client
from pinned_parts import generate_rows, scatter_columns

# Both are Dask's, and so are open everywhere. But the head has no worker, and the workers have no scheduler.
TRACKER_PORT, WORKER_PORT = 20000, 8786

client = Client()
hosts = [urlparse(worker).hostname for worker in client.nthreads()]


class ClosedPortCallback(xgboost.callback.TrainingCallback):
    """Connects to a closed port, as evidence of the firewall: a training on open ports produces none."""

    def before_training(self, model):
        for host in hosts:
            with socket.socket() as connection:
                connection.connect_ex((host, 9000))
        return model


config = xgboost.collective.Config(
    retry=1, tracker_port=TRACKER_PORT, worker_port=WORKER_PORT if sys.argv[1] == "open" else None
)
matrix = xgboost.dask.DaskDMatrix(client, *scatter_columns(client, generate_rows(2000)))
xgboost.dask.train(client, {}, matrix, 10, coll_cfg=config, callbacks=[ClosedPortCallback()])
